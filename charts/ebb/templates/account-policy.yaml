{{- include "ebb.resolve" . }}
{{- if and (include "ebb.wantsPolicy" (list . .Values.admissionPolicies.account)) (ne .Values.mode "shadow") }}
{{- $name := printf "%s-account" (include "ebb.name" .) }}
{{- $both := dict "new" "variables.new" "old" "variables.old" }}
# RBAC grants a patch of a whole object or of none. This narrows it to what ebb changes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "ebb.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings]}
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/status, persistentvolumeclaims, persistentvolumes]
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [resourceclaims, resourceclaims/status, resourceclaims/binding]
      {{- range .ebb.kinds }}
      {{- if .changes }}
      - {apiGroups: [{{ quote .group }}], apiVersions: ["*"], operations: [UPDATE], resources: [{{ quote .resource }}]}
      {{- end }}
      {{- end }}
  matchConditions:
    - name: ebb
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "ebb.serviceAccount" . }}"
  variables:
    - name: resource
      expression: request.resource.group + "/" + request.resource.resource
    - name: new
      expression: dyn(object)
    # A Binding has no old object, and its annotations are copied to the pod.
    - name: old
      expression: >-
        request.operation == "UPDATE" ? dyn(oldObject) : dyn({"metadata": {}})
    - name: newAnnotations
      expression: variables.new.metadata[?"annotations"].orValue({})
    - name: oldAnnotations
      expression: variables.old.metadata[?"annotations"].orValue({})
    - name: ownAnnotations
      expression: >-
        {{ (.Files.Get "files/annotations.yaml" | fromYaml).written | toJson }}
        .map(name, "ebb.dev/" + name) + {
          "/pods": ["controller.kubernetes.io/pod-deletion-cost", "extender.ebb.dev/retry"],
          "/persistentvolumeclaims": ["volume.kubernetes.io/selected-node"],
          "/persistentvolumes": ["pv.kubernetes.io/bound-by-controller"]
        }[?variables.resource].orValue([])
  validations:
    - message: ebb may change only its own annotations
      reason: Forbidden
      expression: >-
        [variables.newAnnotations, variables.oldAnnotations].all(m, m.all(k,
          k in variables.ownAnnotations || variables.newAnnotations[?k] == variables.oldAnnotations[?k]))
    - message: ebb may change no metadata but annotations
      reason: Forbidden
      expression: >-
        request.operation == "CREATE" ||
        {{- include "ebb.sameExcept" (dict "new" "variables.new.metadata" "old" "variables.old.metadata"
              "paths" (list "annotations" "finalizers" "generation" "managedFields" "resourceVersion")) | nindent 8 }}
    - message: ebb may remove no finalizer but the one by which a Job counts a pod
      reason: Forbidden
      expression: >-
        request.operation == "CREATE" ||
        variables.new.metadata[?"finalizers"].orValue([]) == variables.old.metadata[?"finalizers"].orValue([]) ||
        variables.resource == "/pods" && variables.new.metadata[?"finalizers"].orValue([]) ==
        variables.old.metadata[?"finalizers"].orValue([]).filter(f, f != "batch.kubernetes.io/job-tracking") ||
        variables.resource == "resource.k8s.io/resourceclaims" && variables.old.metadata[?"finalizers"].orValue([]) ==
        variables.new.metadata[?"finalizers"].orValue([]).filter(f, f != "resource.kubernetes.io/delete-protection")
    - message: ebb may change only a pod's scheduling conditions and its nominated node
      reason: Forbidden
      expression: >-
        variables.resource != "/pods" || request.operation == "CREATE" ||
        {{- include "ebb.sameExcept" (set $both "paths" (list "metadata" "status.conditions" "status.nominatedNodeName" "status.extendedResourceClaimStatus")) | nindent 8 }}
        && variables.new.status[?"conditions"].orValue([]).filter(c, !(c.type in ["PodScheduled", "DisruptionTarget"]))
        == variables.old.status[?"conditions"].orValue([]).filter(c, !(c.type in ["PodScheduled", "DisruptionTarget"]))
    - message: ebb may only choose a node for a claim
      reason: Forbidden
      expression: >-
        variables.resource != "/persistentvolumeclaims" ||
        {{- include "ebb.sameExcept" (set $both "paths" (list "metadata")) | nindent 8 }}
    - message: ebb may only give a claim a volume that has none
      reason: Forbidden
      expression: >-
        variables.resource != "/persistentvolumes" ||
        {{- include "ebb.sameExcept" (set $both "paths" (list "metadata" "spec.claimRef")) | nindent 8 }}
        && (!("claimRef" in variables.old.spec) || ["namespace", "name"].all(k,
          variables.new.spec[?"claimRef"][?k] == variables.old.spec.claimRef[?k]))
    {{- range .ebb.kinds }}
    {{- if .changes }}
    - message: ebb may change only {{ join ", " .changes }} of {{ .resource }}
      reason: Forbidden
      expression: >-
        variables.resource != "{{ .group }}/{{ .resource }}" ||
        {{- include "ebb.sameExcept" (set $both "paths" (append .changes "metadata")) | nindent 8 }}
    {{- end }}
    {{- end }}
---
{{ include "ebb.policyBinding" (dict "root" . "name" $name "actions" .Values.admissionPolicies.account.actions) }}
{{- end }}
