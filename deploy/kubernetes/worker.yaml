apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgsched-worker
  labels:
    app.kubernetes.io/name: pgsched-worker
spec:
  # No `replicas`, which each apply would take back from the autoscaler. Without KEDA, set 2 or more.
  selector:
    matchLabels:
      app.kubernetes.io/name: pgsched-worker
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pgsched-worker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than a worker's drain: shutdown_grace (25 s) and abort_grace (1 s).
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      # A Service whose name starts with pgsched would otherwise set PGSCHED_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pgsched-worker
      containers:
        - name: worker
          image: registry.example.com/shop:1.0.0
          command: [pgsched, worker, examples/shop/app.py]
          env:
            - name: PGSCHED_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: pgsched-database
                  key: worker-url
            - name: PGSCHED_CONCURRENCY
              value: "50"
            - name: PGSCHED_LISTEN
              value: 0.0.0.0:9464
            - name: PGSCHED_LOG_FORMAT
              value: json
          # For PGSCHED_ALERT_URL, PGSCHED_HEARTBEAT_URL and PGSCHED_DASHBOARD_URL.
          envFrom:
            - secretRef:
                name: pgsched-alerts
                optional: true
          ports:
            - name: metrics
              containerPort: 9464
          # The port opens once the application is imported.
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # Stays well while the database is down, which a restart would not mend.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # Holds back a roll-out whose workers cannot work.
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgsched-worker
spec:
  maxUnavailable: 1
  # With the database down no worker is ready, and that must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pgsched-worker
