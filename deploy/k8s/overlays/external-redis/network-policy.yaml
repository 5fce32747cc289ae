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
    # The usual ports of Redis, Redis with TLS, and Sentinel.
    - ports:
        - port: 6379
        - port: 6380
        - port: 26379
