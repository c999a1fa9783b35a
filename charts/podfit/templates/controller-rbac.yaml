{{- $boost := .Values.controller.startupBoost.enabled }}
{{- $resizing := include "podfit.resizing" . }}
{{- $measures := .Values.controller.spareCapacity.enabled }}
{{- $offers := and $measures (not .Values.controller.spareCapacity.dryRun) }}
{{- $announces := or (.Values.controller.events).enabled (.Values.controller.learn).enabled }}
{{- if include "podfit.controllerEnabled" . }}
{{- $name := printf "%s-controller" (include "podfit.fullname" .) }}
{{- $labels := print (include "podfit.labels" .) "\napp.kubernetes.io/component: controller" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- if or $boost (eq $resizing "on") }}
  {{- /* The record and the label podfit.io/boosted are written through status, which cannot change an image. */}}
  - apiGroups: [""]
    resources: [pods/resize, pods/status]
    verbs: [patch]
  {{- end }}
  {{- if $resizing }}
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, nodes]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  {{- end }}
  {{- if $measures }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- if $offers }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
  {{- if (.Values.controller.learn).enabled }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [podfit.io]
    resources: [usagehistories]
    verbs: [get, list, watch, create, update, delete]
  {{- if not (.Values.controller.prometheus).url }}
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  {{- end }}
  {{- end }}
  {{- if or $resizing (.Values.controller.account).enabled (.Values.controller.events).enabled }}
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  {{- end }}
  {{- if $announces }}
  {{- /* An Event needs the UID of the Deployment or CronJob, which only these two hold. */}}
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  {{- end }}
  {{- if or $boost $offers $announces }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- /* With resourceNames, create allows a PUT of this name, and no POST. */}}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, create, update]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
