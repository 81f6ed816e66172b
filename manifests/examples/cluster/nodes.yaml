# Three nodes of four GPUs, for `ebb plan -f` and the sandbox. A real cluster has its own: do not apply these.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels:
    kubernetes.io/hostname: gpu-1
status:
  capacity: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels:
    kubernetes.io/hostname: gpu-2
status:
  capacity: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: pool-1
  labels:
    kubernetes.io/hostname: pool-1
    ebb.dev/pool: inference
status:
  capacity: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions:
    - {type: Ready, status: "True"}
