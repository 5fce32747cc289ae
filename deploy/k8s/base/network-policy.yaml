# The overlays add Redis and Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: perch
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: perch
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 7420
  egress:
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
        # The identity provider and push services.
        - port: 443
