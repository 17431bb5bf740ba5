# KEDA reads the queue's depth from the database, which stays right when Redis restarts empty.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: dyme-generate
spec:
  scaleTargetRef: {name: dyme-generate}
  minReplicaCount: 1  # Zero is safe, but the first caller then waits for a model to load.
  maxReplicaCount: 8
  pollingInterval: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}
  triggers:
    - type: postgresql
      authenticationRef: {name: dyme-database}
      metadata:
        # Running jobs count too, or workers that just keep up would be taken away.
        query: SELECT count(*) FROM jobs WHERE status IN ('queued', 'running')
        targetQueryValue: "8"  # Jobs for each worker.
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: dyme-database
spec:
  secretTargetRef:
    - {parameter: connection, name: dyme, key: DYME_DATABASE}
