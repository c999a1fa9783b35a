apiVersion: v1
kind: Service
metadata:
  {{- include "podfit.metadata" . | nindent 2 }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    {{- include "podfit.webhookSelectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.port }}
      targetPort: webhook
      appProtocol: https
    - name: admin
      port: {{ .Values.adminPort }}
      targetPort: admin
      appProtocol: http
