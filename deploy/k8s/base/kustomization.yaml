# The relay, with no store and no way in. The overlays add those.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - network-policy.yaml
configMapGenerator:
  # Any of the relay's PERCH_ variables. A change restarts the pods.
  - name: perch
    literals:
      - PERCH_LOG_JSON=true
