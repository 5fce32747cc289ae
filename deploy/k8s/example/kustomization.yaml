# A whole installation. Put in your image, host name and pod network.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: perch
resources:
  - ../overlays/redis # or external-redis
  - ../overlays/ingress # or gateway
  # - ../overlays/prometheus
images:
  - name: perch
    newName: example.com/perch
    newTag: v1
configMapGenerator:
  - name: perch
    behavior: merge
    literals:
      - PERCH_PUBLIC_URL=https://perch.example.com
      # Where the ingress controller's or gateway's pods have their addresses.
      - PERCH_TRUSTED_PROXY=10.244.0.0/16
patches:
  - target: {kind: Ingress}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: perch.example.com}
      - {op: replace, path: /spec/tls/0/hosts/0, value: perch.example.com}
  - target: {kind: Gateway}
    patch: |
      - {op: replace, path: /spec/listeners/0/hostname, value: perch.example.com}
      - {op: replace, path: /spec/gatewayClassName, value: default}
