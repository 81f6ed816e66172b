# An inference service. While its pod is busy, ebb keeps training off that node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 1
  selector:
    matchLabels:
      app: chat
  template:
    metadata:
      labels:
        app: chat
      annotations:
        ebb.dev/role: inference
        # Set this to "sleep" on a pod that is idle, and training may use the rest of its node.
        ebb.dev/inference-state: running
    spec:
      schedulerName: ebb
      nodeSelector:
        ebb.dev/pool: inference
      containers:
        - name: server
          image: registry.example.com/chat:1
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
