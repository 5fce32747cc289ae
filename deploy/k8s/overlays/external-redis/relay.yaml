apiVersion: apps/v1
kind: Deployment
metadata:
  name: perch
spec:
  template:
    spec:
      containers:
        - name: relay
          env:
            # Named, so that Kubernetes says which key is missing.
            - name: PERCH_REDIS
              valueFrom:
                secretKeyRef:
                  name: perch
                  key: PERCH_REDIS
