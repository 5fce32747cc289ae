apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perch-redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: perch-redis
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: perch
      ports:
        - port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perch-to-redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: perch
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: perch-redis
      ports:
        - port: 6379
