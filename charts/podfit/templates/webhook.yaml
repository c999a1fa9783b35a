{{- define "podfit.clientConfig" -}}
{{- /* Left out, never empty: an empty one would conflict with, or wipe, the one set later. */ -}}
{{- with .Values.tls.caBundle -}}
caBundle: {{ b64enc . }}
{{ end -}}
service:
  name: {{ include "podfit.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  port: {{ .Values.port }}
  {{- /* Left out, podfit writes a secret one, which applying this again does not undo. */}}
  {{- if or (ne .Values.tls.mode "self-managed") (include "podfit.pathIsOpen" .) }}
  path: /mutate
  {{- end }}
{{- end }}

{{- /* The namespaces that podfit may be called for, whatever their mode. */}}
{{- define "podfit.namespaceExpressions" -}}
- key: kubernetes.io/metadata.name
  operator: NotIn
  values: {{ list "kube-system" .Release.Namespace | uniq | toJson }}
{{- with .Values.webhook.namespaceExpressions }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $name := include "podfit.fullname" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- if eq .Values.tls.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- else if include "podfit.pathIsOpen" . }}
{{- $_ := set $annotations "podfit.io/secret-path-after-rollout" $name }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: pods.podfit.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    reinvocationPolicy: IfNeeded
    clientConfig:
      {{- include "podfit.clientConfig" . | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        {{- if eq (include "podfit.defaultMode" .) "off" }}
        - key: podfit.io/mode
          operator: Exists
        {{- end }}
        - key: podfit.io/mode
          operator: NotIn
          values: ["off"]
        {{- include "podfit.namespaceExpressions" . | nindent 8 }}
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          !('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
  {{- /* A pod keeps podfit's sizes after its namespace is turned off, so this one ignores the mode. */}}
  - name: reapply.podfit.io
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* Without podfit's patch the API server refuses these updates anyway, and says why. */}}
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    clientConfig:
      {{- include "podfit.clientConfig" . | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        {{- include "podfit.namespaceExpressions" . | nindent 8 }}
    matchConditions:
      - name: sized-and-applied-again
        expression: >-
          'podfit.io/changes' in oldObject.metadata.?annotations.orValue({}) &&
          (object.spec.?priorityClassName != oldObject.spec.?priorityClassName ||
          ['containers', 'initContainers'].exists(k, k in object.spec &&
          object.spec[k].map(c, c.resources) != oldObject.spec[k].map(c, c.resources)))
{{- end }}
