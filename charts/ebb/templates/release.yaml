{{/*
Runs `ebb release` after an uninstall, or after the change to stock mode. ebb has lost its permissions by then, so the
Job brings its own account and settings. An image that cannot be pulled holds up neither.
*/}}
{{- include "ebb.resolve" . }}
{{- if and .ebb.writes (or .Values.releaseOnUninstall (not .ebb.runs)) }}
{{- $name := include "ebb.releaseName" . }}
{{- $account := .Values.rbac.create | ternary $name (include "ebb.serviceAccount" .) }}
{{- $when := .ebb.runs | ternary "post-delete" "post-install,post-upgrade,post-rollback" }}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- /*
Argo CD, which only renders the chart, hangs on a delete hook that has no namespace. So where no cluster is in sight,
the role and its binding are made with the release, and outlive it.
*/}}
{{- $clusterHook := $hook }}
{{- if and .ebb.runs (not (lookup "v1" "Pod" .Release.Namespace "")) }}
{{- $clusterHook = dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false" }}
{{- end }}
{{- /* The Service, the budget and --after must not take these for ebb's own. */}}
{{- $labels := set (include "ebb.labels" . | fromYaml) "app.kubernetes.io/name" "ebb-release" }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook }}
{{- if or .Values.rbac.create (and .Values.serviceAccount.create .ebb.runs) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- set (deepCopy $metadata) "name" $account | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- dict "name" $name "labels" $labels "annotations" $clusterHook | toYaml | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .ebb.settings.leaderElection.name | quote }}]
    verbs: [list]
  {{- include "ebb.ownerRules" . | nindent 2 }}
---
{{ include "ebb.binding" (dict "root" . "name" $name "role" $name "account" $account "annotations" $clusterHook) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  config.yaml: |
    {{- pick .ebb.settings "scalableKinds" "gpuResource" "schedulerName" "leaderElection" "extender" | toYaml | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- mergeOverwrite (deepCopy $metadata) (dict "annotations" (dict "helm.sh/hook-weight" "1")) | toYaml | nindent 2 }}
spec:
  # An ebb that was stopped without its permissions leaves its Lease to run out.
  backoffLimit: 4
  # Within Helm's five minutes, so that Helm sees the failure and removes the account.
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- merge (deepCopy $labels) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $account }}
      {{- /* The quota that admits a system class has gone with the release. */}}
      {{- if and .ebb.priority (not (hasPrefix "system-" .ebb.priority)) }}
      priorityClassName: {{ quote .ebb.priority }}
      {{- end }}
      {{- include "ebb.podSpec" . | nindent 6 }}
      containers:
        - name: release
          {{- include "ebb.image" (list .Values.image .Chart.AppVersion) | nindent 10 }}
          args:
            - release
            - --config=/etc/ebb/config.yaml
            - --after=app.kubernetes.io/name={{ .Chart.Name }},app.kubernetes.io/instance={{ .Release.Name }},!chart.ebb.dev/stock
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - name: config
              mountPath: /etc/ebb
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
{{- end }}
