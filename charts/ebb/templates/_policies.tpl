{{/* Takes the root and the values of a policy or a FlowSchema. Empty if that is not to be installed. */}}
{{- define "ebb.wantsPolicy" -}}
{{- $root := first . -}}
{{- $enabled := (last .).enabled -}}
{{- if kindIs "string" $enabled -}}
  {{- $enabled = and $root.Values.rbac.create (semverCompare ">=1.30-0" $root.Capabilities.KubeVersion.Version) -}}
{{- end -}}
{{- if $enabled }}true{{ end -}}
{{- end -}}

{{/* CEL for "the maps `new` and `old` differ only at these dotted `paths`". */}}
{{- define "ebb.sameExcept" -}}
{{- $below := dict -}}
{{- range .paths -}}
  {{- $steps := splitList "." . -}}
  {{- $deeper := get $below (first $steps) | default list -}}
  {{- $_ := set $below (first $steps) (append $deeper (rest $steps | join ".") | compact) -}}
{{- end -}}
{{- $orEmpty := hasSuffix "]" .new | ternary ".orValue({})" "" -}}
[[{{ .new }}{{ $orEmpty }}, {{ .old }}{{ $orEmpty }}]].all(two,
  two.all(one, one.all(k, k in {{ keys $below | sortAlpha | toJson }} || two[0][?k] == two[1][?k])))
{{- range $key, $paths := $below -}}
{{- if $paths -}}
{{- $step := printf "[?%q]" $key }}
&& {{ include (first $paths | hasPrefix "[]" | ternary "ebb.sameItemsExcept" "ebb.sameExcept")
        (dict "new" (print $.new $step) "old" (print $.old $step) "paths" $paths) }}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The same for two lists, whose `paths` start with "[]". */}}
{{- define "ebb.sameItemsExcept" -}}
{{- $paths := list -}}
{{- range .paths }}{{ $paths = append $paths (trimPrefix "[]." .) }}{{ end -}}
{{ .new }}.orValue([]).map(item, item[?"groupName"]) == {{ .old }}.orValue([]).map(item, item[?"groupName"])
&& {{ .new }}.orValue([]).all(after, {{ .old }}.orValue([]).exists(before,
  after[?"groupName"] == before[?"groupName"] &&
  {{ include "ebb.sameExcept" (dict "new" "after" "old" "before" "paths" $paths) }}))
{{- end -}}

{{/* CEL for the list of whatever is at a dotted path of the object. files/kinds.yaml explains "*" and "[]". */}}
{{- define "ebb.allAt" -}}
{{- $from := "variables.object" -}}
{{- $open := "" -}}
{{- range splitList "." . -}}
  {{- if eq . "*" -}}
    {{- $open = printf "%s.orValue({}).map(k, " $from -}}
    {{- $from = printf "%s.value()[k]" $from -}}
  {{- else if eq . "[]" -}}
    {{- $open = printf "%s.orValue([]).map(item, " $from -}}
    {{- $from = "item" -}}
  {{- else -}}
    {{- $from = printf "%s[?%q]" $from . -}}
  {{- end -}}
{{- end -}}
{{- if $open }}{{ $open }}{{ $from }}.orValue({})){{ else }}[{{ $from }}.orValue({})]{{ end -}}
{{- end -}}

{{/* The binding of the policy `name`, with these `actions`. */}}
{{- define "ebb.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "ebb.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: {{ toJson .actions }}
{{- end -}}
