{{/* The rules for the kinds that own pods, which `ebb release` needs too. */}}
{{- define "ebb.ownerRules" -}}
{{- $verbs := eq .Values.mode "shadow" | ternary "[list, watch]" "[list, watch, patch]" -}}
# To find a pod's owner, and to resize, suspend and annotate it.
- apiGroups: [batch]
  resources: [jobs]
  verbs: {{ $verbs }}
- apiGroups: [apps]
  resources: [statefulsets, deployments, replicasets]
  verbs: {{ $verbs }}
# The same for the kinds of operators, which need not be installed.
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs, tfjobs, mpijobs, xgboostjobs, paddlejobs, jaxjobs]
  verbs: {{ $verbs }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: {{ $verbs }}
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: {{ $verbs }}
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: {{ $verbs }}
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: {{ $verbs }}
{{- range .ebb.settings.scalableKinds }}
- apiGroups: [{{ dir .apiVersion | quote }}]
  resources: [{{ .resource | quote }}]
  verbs: {{ $verbs }}
{{- end }}
{{- end -}}

{{/* Gives `account` the `role`: a Role if there is a `namespace`, and otherwise a ClusterRole. */}}
{{- define "ebb.binding" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "ebb.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
