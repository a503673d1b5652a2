# kubectl apply -k deploy/kubernetes, once the secret `tipcast` exists: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [worker.yaml, service.yaml, network-policy.yaml]

images:
  - name: tipcast
    newName: registry.example.com/tipcast
    newTag: 0.1.0

# The map's name carries a hash of its content, so a changed setting restarts the pods.
configMapGenerator:
  - name: tipcast
    literals:
      - TIPCAST_KAFKA=kafka:9092
      - TIPCAST_PARTITIONS=6
      - TIPCAST_ALLOWED_HOSTS=tipcast,tipcast.example.com
