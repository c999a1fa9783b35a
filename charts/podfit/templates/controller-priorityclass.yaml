{{- if and .Values.controller.spareCapacity.enabled (not .Values.controller.spareCapacity.dryRun) -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podfit-opportunistic
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller
{{- /* The Cluster Autoscaler adds and keeps no node for pods below -10. */}}
value: -100
preemptionPolicy: Never
description: Pods that run in reserved but idle capacity, and give way to all others.
{{- end }}
