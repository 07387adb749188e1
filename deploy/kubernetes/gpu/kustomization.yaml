# The same party on one NVIDIA GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../party
images:
  - name: tercet
    newTag: 0.2.0-cuda
patches:
  - path: statefulset.yaml
  # With `auto`, a fault in the driver would leave the party on the CPU unnoticed.
  - target: {kind: StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda}
