apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: perch
spec:
  gatewayClassName: default
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: perch.example.com
      tls:
        certificateRefs:
          - name: perch-tls
---
# One route: a gateway may reject a GRPCRoute and an HTTPRoute on one host name.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: perch
spec:
  parentRefs:
    - name: perch
  rules:
    - matches:
        - headers:
            - name: Content-Type
              value: application/grpc
      backendRefs:
        - name: perch
          port: 81
      timeouts:
        request: 0s
    - backendRefs:
        - name: perch
          port: 80
      timeouts:
        request: 0s
