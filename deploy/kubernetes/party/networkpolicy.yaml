# The party's port asks every caller for a certificate. The monitoring port asks for nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tercet-party
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tercet-party
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: party
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: monitoring
