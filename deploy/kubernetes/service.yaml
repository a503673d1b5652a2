apiVersion: apps/v1
kind: Deployment
metadata:
  name: tipcast-service
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: service }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: service }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      # The links of the Service `tipcast` would set TIPCAST_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: service
          image: tipcast
          args: [tipcast, serve]
          envFrom:
            - configMapRef: { name: tipcast }
            - secretRef: { name: tipcast }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          # Requests still come for a moment after a pod has left the Service.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
---
apiVersion: v1
kind: Service
metadata:
  name: tipcast
spec:
  selector: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: service }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tipcast-service
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: service }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tipcast-service
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tipcast-service }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 }
