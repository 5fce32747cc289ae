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
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: perch
                  key: REDIS_PASSWORD
            - name: PERCH_REDIS
              value: redis://:$(REDIS_PASSWORD)@perch-redis:6379
