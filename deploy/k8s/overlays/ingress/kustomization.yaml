# A way in through an Ingress. List it beside one of the Redis overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - ingress.yaml
