apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podfit.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "podfit.config" . | nindent 4 }}
