{{- if eq (include "podfit.resizing" .) "on" }}
{{- $controller := printf "%s-controller" (include "podfit.fullname" .) }}
{{- $name := printf "%s-resize" (include "podfit.fullname" .) }}
{{- $labels := print (include "podfit.labels" .) "\napp.kubernetes.io/component: controller" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/resize, pods/status]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $controller }}'
  variables:
    - name: pods
      expression: "[dyn(oldObject), dyn(object)]"
    - name: containers
      expression: variables.pods.map(p, p.spec.containers + p.spec.?initContainers.orValue([]))
    - name: boosted
      expression: "'podfit.io/boosted' in oldObject.metadata.?labels.orValue({})"
  validations:
    {{- /* Ending a boost is the one resize that changes a limit. */}}
    - expression: >-
        variables.containers[0].all(old, variables.containers[1].exists(new,
        new.name == old.name && new.?resizePolicy == old.?resizePolicy &&
        (variables.boosted ? new.?resources.?limits.?memory == old.?resources.?limits.?memory
        : new.?resources.?limits == old.?resources.?limits)))
      reason: Forbidden
      message: podfit's controller may change only a pod's requests, and the CPU limits of a boosted pod
    - expression: >-
        request.subResource == 'resize' ||
        (variables.pods[0].status == variables.pods[1].status &&
        oldObject.metadata.?finalizers == object.metadata.?finalizers &&
        variables.pods.all(p,
        p.metadata.?labels.orValue({}).all(key,
        (key == 'podfit.io/boosted' && variables.boosted) ||
        oldObject.metadata.?labels[?key] == object.metadata.?labels[?key]) &&
        p.metadata.?annotations.orValue({}).all(key,
        key in ['podfit.io/changes', 'podfit.io/would-change'] ||
        oldObject.metadata.?annotations[?key] == object.metadata.?annotations[?key])))
      reason: Forbidden
      message: podfit's controller may change only its own record on a pod, and remove the label podfit.io/boosted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
