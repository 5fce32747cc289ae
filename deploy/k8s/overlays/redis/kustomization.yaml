# The relay, with one persistent Redis. The Secret also holds REDIS_PASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - ../../base
  - redis.yaml
  - network-policy.yaml
patches:
  - path: relay.yaml
