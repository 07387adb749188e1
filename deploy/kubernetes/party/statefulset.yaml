apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tercet-party
spec:
  # A party is one process with one disk. To serve more, add a trio.
  replicas: 1
  serviceName: tercet-monitoring
  # A party is not ready while a peer is down, which must not block its own updates.
  podManagementPolicy: Parallel
  template:
    spec:
      serviceAccountName: tercet-party
      enableServiceLinks: false
      # Longer than drain_seconds, 25 by default, and the 2 seconds that follow.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: party
          image: tercet
          args:
            - --config=/etc/tercet/party.toml
            - --listen=0.0.0.0:7000
            - --monitor=0.0.0.0:9464
            - --log-format=json
          ports:
            - name: party
              containerPort: 7000
            - name: monitoring
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: monitoring}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: monitoring}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: monitoring}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # Without subPath, so that changed certificates reach the running party.
            - name: config
              mountPath: /etc/tercet
              readOnly: true
            - name: data
              mountPath: /var/lib/tercet
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: config
          secret:
            secretName: tercet-party
            defaultMode: 0440
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
