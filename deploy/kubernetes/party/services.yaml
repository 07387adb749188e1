# For the other two parties and for clients. It must pass TCP through, since TLS ends at the party.
apiVersion: v1
kind: Service
metadata:
  name: tercet-party
spec:
  type: LoadBalancer
  # A party becomes ready only once its peers have reached it.
  publishNotReadyAddresses: true
  ports:
    - name: party
      port: 7000
      targetPort: party
---
apiVersion: v1
kind: Service
metadata:
  name: tercet-monitoring
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - name: monitoring
      port: 9464
      targetPort: monitoring
