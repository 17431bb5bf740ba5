apiVersion: apps/v1
kind: Deployment
metadata:
  name: dyme-generate
spec:
  # autoscaling.yaml sets the number of replicas.
  progressDeadlineSeconds: 1800  # A new pod downloads the model.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}  # Goes on even when no GPU is spare.
  selector:
    matchLabels: {app: dyme, role: generate}
  template:
    metadata:
      labels: {app: dyme, role: generate}
    spec:
      terminationGracePeriodSeconds: 90  # Above DYME_DRAIN_SECONDS.
      enableServiceLinks: false  # A Service named dyme would set DYME_PORT.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: generate
          image: dyme-worker
          args: [worker, --role, generate]
          envFrom:
            - configMapRef: {name: dyme}
            - secretRef: {name: dyme}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            # The disk holds the downloaded weights. See docs/containers.md for a larger model.
            requests: {cpu: "2", memory: 12Gi, ephemeral-storage: 20Gi, nvidia.com/gpu: 1}
            limits: {memory: 24Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
