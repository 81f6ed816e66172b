# The kinds that own pods, for the admission policies: the fields that ebb changes, and where the templates are.
# In a path, "*" stands for each member of a map and "[]" for each item of a list. A list that ebb changes has
# items with a groupName.
- group: batch
  resource: jobs
  changes: [spec.parallelism, spec.completions, spec.suspend]
  templates: [spec.template]
- group: batch
  resource: cronjobs
  templates: [spec.jobTemplate, spec.jobTemplate.spec.template]
- group: apps
  resource: deployments
  changes: [spec.replicas]
  templates: [spec.template]
- group: apps
  resource: statefulsets
  changes: [spec.replicas]
  templates: [spec.template]
- group: apps
  resource: replicasets
  changes: [spec.replicas]
  templates: [spec.template]
- group: kubeflow.org
  resource: pytorchjobs
  changes: [spec.pytorchReplicaSpecs.Worker.replicas, spec.runPolicy.suspend]
  templates: [spec.pytorchReplicaSpecs.*.template]
- group: kubeflow.org
  resource: tfjobs
  changes: [spec.tfReplicaSpecs.Worker.replicas, spec.tfReplicaSpecs.PS.replicas, spec.runPolicy.suspend]
  templates: [spec.tfReplicaSpecs.*.template]
- group: kubeflow.org
  resource: mpijobs
  changes: [spec.mpiReplicaSpecs.Worker.replicas, spec.runPolicy.suspend]
  templates: [spec.mpiReplicaSpecs.*.template]
- group: kubeflow.org
  resource: xgboostjobs
  changes: [spec.runPolicy.suspend]
  templates: [spec.xgbReplicaSpecs.*.template]
- group: kubeflow.org
  resource: paddlejobs
  changes: [spec.runPolicy.suspend]
  templates: [spec.paddleReplicaSpecs.*.template]
- group: kubeflow.org
  resource: jaxjobs
  changes: [spec.runPolicy.suspend]
  templates: [spec.jaxReplicaSpecs.*.template]
- group: trainer.kubeflow.org
  resource: trainjobs
  changes: [spec.suspend]
- group: jobset.x-k8s.io
  resource: jobsets
  changes: [spec.suspend]
  templates: ["spec.replicatedJobs.[].template.spec.template"]
- group: ray.io
  resource: rayclusters
  changes:
    - spec.suspend
    - spec.workerGroupSpecs.[].replicas
    - spec.workerGroupSpecs.[].scaleStrategy.workersToDelete
  templates: [spec.headGroupSpec.template, "spec.workerGroupSpecs.[].template"]
- group: ray.io
  resource: rayjobs
  templates: [spec.rayClusterSpec.headGroupSpec.template, "spec.rayClusterSpec.workerGroupSpecs.[].template"]
- group: ray.io
  resource: rayservices
  templates: [spec.rayClusterConfig.headGroupSpec.template, "spec.rayClusterConfig.workerGroupSpecs.[].template"]
- group: leaderworkerset.x-k8s.io
  resource: leaderworkersets
  changes: [spec.replicas]
  templates: [spec.leaderWorkerTemplate.leaderTemplate, spec.leaderWorkerTemplate.workerTemplate]
