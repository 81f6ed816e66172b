{{- include "ebb.resolve" . }}
{{- if .Values.rbac.create }}
{{- $name := include "ebb.name" . }}
{{- $account := include "ebb.serviceAccount" . }}
{{- $writes := ne .Values.mode "shadow" }}
{{- if .ebb.runs }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
rules:
  # To see what there is, and where a pod may run.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # To see what must not be disturbed or resized.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  {{- include "ebb.ownerRules" . | nindent 2 }}
  # To know how large a gang is.
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  # To share the cluster between teams.
  - apiGroups: [ebb.dev]
    resources: [teams]
    verbs: [list, watch]
  {{- if not $writes }}
  # To read what an earlier ebb has learned.
  - apiGroups: [ebb.dev]
    resources: [workloadprofiles]
    verbs: [get, list, watch]
  {{- else }}
  # To place and evict pods.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # To tell a pod its job's shape or why it waits, and to have a Job not count a pod that is evicted.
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
  # To allocate devices, and to make the claim for an extended resource that a DeviceClass backs.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  # With no election, to keep still while another ebb leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # To know which pod sent a report.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # To tell a team how it stands.
  - apiGroups: [ebb.dev]
    resources: [teams/status]
    verbs: [patch]
  # To keep what it learns.
  - apiGroups: [ebb.dev]
    resources: [workloadprofiles]
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
---
{{ include "ebb.binding" (dict "root" . "name" $name "role" $name "account" $account) }}
{{- end }}
{{- if .ebb.secure }}
---
# To ask who calls /metrics, and whether they may.
{{ include "ebb.binding" (dict "root" . "name" (printf "%s-auth-delegator" $name) "role" "system:auth-delegator" "account" $account) }}
---
# For a scraper that may not get /metrics yet.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
{{- if .ebb.lease }}
{{- $leases := list .ebb.settings.leaderElection.name }}
{{- with .ebb.kubeScheduler }}
{{- $leases = append $leases (base .lease) }}
{{- end }}
{{- $space := .ebb.settings.leaderElection.namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $space }}
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
rules:
  # To elect a leader. Creation cannot be granted by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: {{ toJson $leases }}
    verbs: [get, list, watch, patch{{ if .ebb.kubeScheduler }}, update{{ end }}]
---
{{ include "ebb.binding" (dict "root" . "name" $name "role" $name "account" $account "namespace" $space) }}
{{- end }}
{{- if .ebb.kubeScheduler }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
{{ include "ebb.binding" (dict "root" $ "name" (printf "%s-%s" $name .) "role" (printf "system:%s" .) "account" $account) }}
{{- end }}
{{- end }}
{{- if and .ebb.runs $writes }}
---
# A pod on its node's network has no cluster DNS by default, so its reporter asks for the Service's address.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-address
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ $name }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-address
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-address
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts
{{- end }}
---
# Whoever may view a namespace sees what ebb has learned there, and whoever may view the cluster its teams.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ebb.dev]
    resources: [workloadprofiles, teams]
    verbs: [get, list, watch]
{{- end }}
