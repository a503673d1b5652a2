apiVersion: apps/v1
kind: Deployment
metadata:
  name: tipcast-worker
spec:
  # An old worker stops only after a new one has been ready for a while.
  minReadySeconds: 15
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9108" }
    spec:
      automountServiceAccountToken: false
      # The links of the Service `tipcast` would set TIPCAST_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
        fsGroup: 10001
      # Time for the last checkpoint.
      terminationGracePeriodSeconds: 60
      # fsGroup is not applied to most ReadWriteMany volumes. Storage that forbids chown, such as
      # NFS with root squashing, sets the owner itself; the readiness probe checks the outcome.
      initContainers:
        - name: volume-owner
          image: tipcast
          command: [sh, -c, "chown 10001:10001 /var/lib/tipcast || true"]
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            - { name: checkpoints, mountPath: /var/lib/tipcast }
      containers:
        - name: worker
          image: tipcast
          args: [tipcast, worker]
          envFrom:
            - configMapRef: { name: tipcast }
            - secretRef: { name: tipcast }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          env:
            - { name: TIPCAST_METRICS_PORT, value: "9108" }
          ports:
            - { name: metrics, containerPort: 9108 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 5Gi }
          # The kernels are compiled again on a processor other than the image builder's.
          startupProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - { name: checkpoints, mountPath: /var/lib/tipcast }
      volumes:
        - name: checkpoints
          persistentVolumeClaim: { claimName: tipcast-checkpoints }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tipcast-checkpoints
spec:
  # Partitions move between workers, so each must reach every checkpoint.
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tipcast-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tipcast-worker }
  minReplicas: 1
  # One worker for each partition at most.
  maxReplicas: 6
  # Not CPU: a worker uses idle CPU time for resampling.
  metrics:
    - type: External
      external:
        metric: { name: tipcast_service_lag_events }
        target: { type: AverageValue, averageValue: 500k }
  # Each change is a rebalance, in which workers load checkpoints instead of reading.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{ type: Pods, value: 2, periodSeconds: 120 }]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
