# The relay, with a Redis that you run. The Secret also holds its URL, as PERCH_REDIS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - ../../base
  - network-policy.yaml
patches:
  - path: relay.yaml
