apiVersion: apps/v1
kind: Deployment
metadata:
  name: perch
  labels:
    app.kubernetes.io/name: perch
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: perch
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perch
    spec:
      automountServiceAccountToken: false
      # Service links would add PERCH_ variables of their own.
      enableServiceLinks: false
      # The preStop sleep and the drain must both fit.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: perch
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: perch
      containers:
        - name: relay
          image: perch
          args: [relay, --listen=:7420, --admin-listen=:7421, --drain-timeout=20s]
          envFrom:
            - configMapRef:
                name: perch
            # PERCH_SIGNING_KEY, and any other variable that is secret.
            - secretRef:
                name: perch
          env:
            - name: GOMEMLIMIT
              value: 900MiB
          ports:
            - name: http
              containerPort: 7420
            - name: admin
              containerPort: 7421
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
          # Liveness ignores Redis: a restart would not mend it.
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Proxies hear that a pod is going only while it is being stopped.
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
