{{- $name := include "podfit.fullname" . }}
{{- if eq .Values.tls.mode "self-managed" -}}
{{- /* podfit fills it in. Even empty data would conflict with that, or wipe it, in an upgrade. */ -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "podfit.secretName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
type: Opaque
{{- else if eq .Values.tls.mode "cert-manager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podfit.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "podfit.secretName" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "name" (print $name "-ca")) | toYaml | nindent 4 }}
{{- if not .Values.tls.issuerRef }}
{{- /* A self-signed leaf would change caBundle at each renewal, before the pods have the new files. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
spec:
  secretName: {{ $name }}-ca
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h0m0s
  {{- /* With the same key, the renewed CA still vouches for the certificate in use. */}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
{{- end }}
