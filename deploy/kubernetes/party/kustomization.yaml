# One operator's party. docs/operations.md says how to make the Secret tercet-party, which holds its folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tercet
labels:
  - pairs:
      app.kubernetes.io/name: tercet-party
    includeSelectors: true
resources:
  - namespace.yaml
  - statefulset.yaml
  - services.yaml
  - networkpolicy.yaml
images:
  - name: tercet
    newTag: 0.2.0
