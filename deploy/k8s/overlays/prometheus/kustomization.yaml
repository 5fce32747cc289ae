# Scraping and alerts for the Prometheus operator, and a dashboard for Grafana's
# sidecar. List it beside one of the Redis overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: perch-dashboard
    files: [dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
