# HTTP/1.1 and WebSockets are enough, since clients tunnel gRPC by themselves.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: perch
spec:
  tls:
    - hosts: [perch.example.com]
      secretName: perch-tls
  rules:
    - host: perch.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: perch
                port:
                  name: http
