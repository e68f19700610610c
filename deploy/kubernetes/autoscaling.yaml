# Needs KEDA. It connects from its own namespace, so scaler-url needs the database's full host name.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: pgsched-database
spec:
  secretTargetRef:
    - parameter: connection
      name: pgsched-database
      key: scaler-url
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: pgsched-worker
spec:
  scaleTargetRef:
    name: pgsched-worker
  # Never 0: it is workers that plan instants, so without one the backlog would stay empty.
  minReplicaCount: 2
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A run that outlasts its worker's drain has to start again, so workers go slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - type: Pods
              value: 1
              periodSeconds: 60
  triggers:
    - type: postgresql
      authenticationRef:
        name: pgsched-database
      metadata:
        # What is running counts too, or busy workers would be removed once the backlog is gone.
        # What is held or limited, or waits for its lane, a retry, its jitter or another job, does
        # not: more workers would not start it.
        query: select coalesce(sum(running + ready), 0)::bigint from pgsched.backlog
        # For each worker: four fifths of its PGSCHED_CONCURRENCY.
        targetQueryValue: "40"
