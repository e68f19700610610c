# Run this to its end before each roll-out. The name is generated, so use `kubectl create`.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: pgsched-migrate-
  labels:
    app.kubernetes.io/name: pgsched-migrate
spec:
  backoffLimit: 3
  # A migration gives way to long transactions for up to five minutes.
  activeDeadlineSeconds: 900
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pgsched-migrate
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: migrate
          image: registry.example.com/shop:1.0.0
          command: [pgsched, migrate, --grant, pgsched_worker]
          env:
            - name: PGSCHED_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: pgsched-database
                  key: owner-url
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
