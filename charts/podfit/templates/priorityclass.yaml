{{- if not .Values.priorityClassName -}}
{{- /* Not system-cluster-critical, which GKE refuses outside kube-system unless a quota allows it. */ -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "podfit.priorityClassName" . }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
value: 1000000
description: podfit's own pods, which should start before the pods that they size.
{{- end }}
