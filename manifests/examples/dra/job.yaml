# An elastic job whose pods each claim a GPU with more than 40 GiB, through NVIDIA's DRA driver.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: large-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('40Gi'))
---
apiVersion: batch/v1
kind: Job
metadata:
  name: resnet
  annotations:
    ebb.dev/batch-size: "1024"
    ebb.dev/target-epochs: "90"
    ebb.dev/max-replicas: "4"
    ebb.dev/step-seconds: "1=4,2=2.1,4=1.1"
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    spec:
      schedulerName: ebb
      restartPolicy: Never
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: large-gpu
      containers:
        - name: trainer
          image: registry.example.com/resnet
          resources:
            claims:
              - name: gpu
