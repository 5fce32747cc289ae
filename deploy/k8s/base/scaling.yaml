apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perch
spec:
  maxUnavailable: 1
  # While Redis is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: perch
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: perch
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: perch
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 80
    # Idle streams cost memory and little CPU.
    - type: Resource
      resource:
        name: memory
        target:
          type: AverageValue
          averageValue: 600Mi
  behavior:
    # Streams reach a new pod only as their tokens are renewed, every ten minutes.
    scaleUp:
      policies:
        - type: Pods
          value: 3
          periodSeconds: 300
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - type: Pods
          value: 1
          periodSeconds: 120
