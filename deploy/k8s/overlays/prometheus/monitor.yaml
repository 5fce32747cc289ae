apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: perch
spec:
  # The alerts and the dashboard look for job="perch".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: perch
  podMetricsEndpoints:
    - port: admin
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perch-from-prometheus
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: perch
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 7421
