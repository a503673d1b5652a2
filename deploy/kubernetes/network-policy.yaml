# Ingress only. Egress stays open, because Kafka and Redis may be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tipcast-worker
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: worker }
  policyTypes: [Ingress]
  ingress:
    # Prometheus, in this namespace or in `monitoring`.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tipcast-service
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: tipcast, app.kubernetes.io/component: service }
  policyTypes: [Ingress]
  ingress:
    # From any source, since an ingress controller or load balancer may be outside the pod network.
    - ports: [{ port: http }]
