# Rendered from charts/ebb by "make manifests". Change the chart, not this file.
apiVersion: v1
kind: Namespace
metadata:
  name: ebb-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadprofiles.ebb.dev
spec:
  group: ebb.dev
  scope: Namespaced
  names:
    kind: WorkloadProfile
    listKind: WorkloadProfileList
    plural: workloadprofiles
    singular: workloadprofile
    shortNames: [wlp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Workload, type: string, jsonPath: .spec.workload}
        - {name: GPU, type: string, jsonPath: .spec.gpuType}
        - {name: Sizes, type: string, jsonPath: .status.sizes}
        - {name: Restart-Seconds, type: integer, jsonPath: .status.restartSeconds}
        - {name: Runs, type: integer, jsonPath: .spec.history.recorded}
        - {name: Last-Used, type: date, jsonPath: .spec.lastUsed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            What ebb has learned of one workload on one type of GPU. ebb writes it. Delete it to have the
            workload learned anew.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [formatVersion, workload]
              properties:
                formatVersion:
                  description: ebb leaves alone a profile of a later format than its own.
                  type: integer
                  minimum: 1
                workload:
                  description: The jobs' ebb.dev/workload, or what was derived from their image and command.
                  type: string
                gpuType:
                  description: Empty where nodes do not name theirs.
                  type: string
                lastUsed:
                  description: When a job of this workload last existed. Profiles expire from this time.
                  type: string
                  format: date-time
                points:
                  description: Measured step times, the oldest first.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [syncMode, workers, ps, nodes, localBatchSize, passes, stepSeconds]
                    properties:
                      syncMode: {type: string, enum: [allreduce, ps-sync, ps-async]}
                      workers: {type: integer, minimum: 1, description: "For allreduce, the number of GPUs."}
                      ps: {type: integer, minimum: 0}
                      nodes: {type: integer, minimum: 1}
                      localBatchSize: {type: number, minimum: 0, exclusiveMinimum: true}
                      passes: {type: integer, minimum: 1, description: Above 1 when gradients accumulate.}
                      stepSeconds: {type: number, minimum: 0, exclusiveMinimum: true}
                      syncSeconds: {type: number, minimum: 0}
                      weight: {type: integer, minimum: 1, description: The measurements that it is a mean of.}
                restartSeconds:
                  description: What the latest resizes cost.
                  type: array
                  maxItems: 9
                  items: {type: number, minimum: 0}
                finishedEpochs:
                  description: The epochs at which the latest jobs finished.
                  type: array
                  maxItems: 9
                  items: {type: number, minimum: 0}
                datasetSize:
                  description: Samples an epoch.
                  type: number
                  minimum: 1
                noiseScales:
                  description: The gradient noise scale from each epoch on. A batch of that size is half wasted.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [epoch, samples]
                    properties:
                      epoch: {type: integer, minimum: 0}
                      samples: {type: number, minimum: 0}
                jobs:
                  description: How far unfinished jobs have come.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [key, epoch]
                    properties:
                      key: {type: string}
                      epoch: {type: number, minimum: 0}
                      losses:
                        type: array
                        maxItems: 32
                        items:
                          type: object
                          required: [epoch, loss]
                          properties:
                            epoch: {type: number, minimum: 0}
                            loss: {type: number, minimum: 0}
                history:
                  description: The workload's finished jobs, on every type of GPU. Only a profile with no gpuType has them.
                  type: object
                  required: [formatVersion]
                  properties:
                    formatVersion: {type: integer, minimum: 1}
                    recorded: {type: integer, minimum: 0, description: How many jobs were ever added.}
                    jobs:
                      description: The latest jobs, the oldest first.
                      type: array
                      maxItems: 1000
                      items:
                        type: object
                        required: [id, finished, tasks]
                        properties:
                          id: {type: string, description: A hash of the job's UID.}
                          finished: {type: string, format: date-time}
                          tasks:
                            type: array
                            maxItems: 2
                            items:
                              type: object
                              properties:
                                task: {type: string, enum: [worker, ps]}
                                numbers:
                                  description: Flags with a number, and counts and requests, whose names start with @.
                                  type: object
                                  additionalProperties: {type: number}
                                categories:
                                  description: Hashes of the values of other flags, and of the image.
                                  type: object
                                  additionalProperties: {type: string}
                                outcomes:
                                  description: What was measured, such as total_seconds.
                                  type: object
                                  additionalProperties: {type: number, minimum: 0}
            status:
              description: A summary for people. ebb does not read it.
              type: object
              properties:
                sizes:
                  description: The measured sizes. 4+2 is four workers and two servers.
                  type: string
                restartSeconds: {type: integer, minimum: 0}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ebb
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
rules:
  # To see what there is, and where a pod may run.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # To see what must not be disturbed or resized.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # To find a pod's owner, and to resize, suspend and annotate it.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, patch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [list, watch, patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  # The same for the kinds of operators, which need not be installed.
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, mpijobs]
    verbs: [list, watch, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [list, watch, patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch, patch]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [list, watch, patch]
  # To know how large a gang is.
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  # To place and evict pods.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # To tell a pod its job's shape or why it waits.
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To give a claim that waits for its first pod a node, or a volume that is there.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # To know which pod sent a report.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # To keep what it learns.
  - apiGroups: [ebb.dev]
    resources: [workloadprofiles]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ebb
subjects:
  - kind: ServiceAccount
    name: ebb
    namespace: "ebb-system"
---
apiVersion: v1
kind: Service
metadata:
  name: ebb
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebb
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "0.1.0"
spec:
  # ebb has no leader election: two at once would hand out the same GPUs twice.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebb
        app.kubernetes.io/instance: "ebb"
        app.kubernetes.io/version: "0.1.0"
      annotations:
        checksum/config: "1be37c4922acec2cbdbf71db71deaf3a11ca27f65dd030962ea0d40229933b40"
    spec:
      serviceAccountName: ebb
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ebb
          image: "ebb:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/ebb/config.yaml
            - --listen=0.0.0.0:8080
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
              scheme: HTTP
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: config
              mountPath: /etc/ebb
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: ebb
