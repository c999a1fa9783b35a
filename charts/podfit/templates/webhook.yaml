{{- if .Values.webhook.enabled }}
{{- $name := include "podfit.fullname" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- if eq .Values.tls.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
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
      {{- /* Left out, never empty: an empty one would conflict with, or wipe, the one set later. */}}
      {{- with .Values.tls.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        port: {{ .Values.port }}
        path: /mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: podfit.io/mode
          operator: Exists
        - key: podfit.io/mode
          operator: NotIn
          values: ["off"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list "kube-system" .Release.Namespace | uniq | toJson }}
        {{- with .Values.webhook.namespaceExpressions }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          !('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
      - name: created-or-applied-again
        expression: >-
          request.operation == 'CREATE' ||
          ('podfit.io/changes' in oldObject.metadata.?annotations.orValue({}) &&
          ['containers', 'initContainers'].exists(k, k in object.spec &&
          object.spec[k].map(c, c.resources) != oldObject.spec[k].map(c, c.resources)))
{{- end }}
