apiVersion: v1
kind: Service
metadata:
  name: perch
  labels:
    app.kubernetes.io/name: perch
spec:
  selector:
    app.kubernetes.io/name: perch
  # The relay has one port. A gateway needs two, to tell the protocols apart.
  ports:
    - name: http
      port: 80
      targetPort: http
      appProtocol: kubernetes.io/ws
    - name: grpc
      port: 81
      targetPort: http
      appProtocol: kubernetes.io/h2c
