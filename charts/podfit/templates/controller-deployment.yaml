{{- $boost := .Values.controller.startupBoost }}
{{- $spare := .Values.controller.spareCapacity }}
{{- $learns := (.Values.controller.learn).enabled }}
{{- $resizing := include "podfit.resizing" . }}
{{- $prometheus := and $learns (.Values.controller.prometheus).url .Values.controller.prometheus | default dict }}
{{- if include "podfit.controllerEnabled" . }}
{{- $name := printf "%s-controller" (include "podfit.fullname" .) }}
{{- if and $spare.enabled (gt (float64 $spare.admitThreshold) (float64 $spare.reclaimThreshold)) }}
{{- fail "controller.spareCapacity.admitThreshold is above reclaimThreshold, so pods would be placed only to be evicted" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels:
      {{- include "podfit.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        {{- include "podfit.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        {{- /* The controller reads them as it starts, so a change needs a rollout. */}}
        checksum/headers: {{ include "podfit.prometheusHeaders" . | sha256sum | quote }}
        {{- if $resizing }}
        checksum/config: {{ include "podfit.config" . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "podfit.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "podfit.selectorLabels" . | nindent 14 }}
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: {{ include "podfit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --lease={{ .Release.Namespace }}/{{ $name }}
            - --admin-port={{ .Values.controller.adminPort }}
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.controller.interval }}
            - {{ print "--interval=" . | quote }}
            {{- end }}
            {{- if $boost.enabled }}
            - --startup-boost
            {{- end }}
            {{- if $learns }}
            - --learn
            {{- if ne (include "podfit.defaultMode" .) "off" }}
            - --learn-unlabelled
            {{- end }}
            {{- end }}
            {{- if $resizing }}
            - --resize
            - --config=/etc/podfit/config/config.yaml
            - {{ print "--namespace-selector=" (include "podfit.namespaceSelector" .) | quote }}
            {{- if eq $resizing "dry-run" }}
            - --resize-dry-run
            {{- end }}
            {{- end }}
            {{- with $prometheus }}
            - {{ print "--prometheus=" .url | quote }}
            {{- range $label, $value := .labels }}
            - {{ print "--prometheus-label=" $label "=" $value | quote }}
            {{- end }}
            {{- if .tokenSecret }}
            - --prometheus-token-file=/etc/podfit/prometheus-token/token
            {{- end }}
            {{- if .caConfigMap }}
            - --prometheus-ca=/etc/podfit/prometheus-ca/ca.crt
            {{- end }}
            {{- end }}
            {{- if (.Values.controller.account).enabled }}
            - --account
            {{- end }}
            {{- if (.Values.controller.events).enabled }}
            - --events
            {{- end }}
            {{- if $spare.enabled }}
            - --spare-capacity
            {{- if $spare.dryRun }}
            - --spare-dry-run
            {{- end }}
            - {{ print "--node-selector=" $spare.nodeSelector | quote }}
            - --admit-threshold={{ $spare.admitThreshold }}
            - --reclaim-threshold={{ $spare.reclaimThreshold }}
            - --max-overallocation={{ $spare.maxOverallocation }}
            {{- end }}
          {{- if or $prometheus.headers $prometheus.headersSecret }}
          env:
            - name: PODFIT_PROMETHEUS_HEADER
              valueFrom:
                secretKeyRef:
                  name: {{ $prometheus.headersSecret | default (print $name "-headers") | quote }}
                  key: headers
          {{- end }}
          ports:
            - name: admin
              containerPort: {{ .Values.controller.adminPort }}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            {{- /* Five minutes. On a starved node, a restart would only begin the imports again. */}}
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml (.Values.controller.resources | default dict) | nindent 12 }}
          securityContext:
            {{- include "podfit.containerSecurityContext" . | nindent 12 }}
      {{- if or $resizing $prometheus.tokenSecret $prometheus.caConfigMap }}
          volumeMounts:
            {{- if $resizing }}
            - {name: config, mountPath: /etc/podfit/config, readOnly: true}
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - {name: prometheus-token, mountPath: /etc/podfit/prometheus-token, readOnly: true}
            {{- end }}
            {{- if $prometheus.caConfigMap }}
            - {name: prometheus-ca, mountPath: /etc/podfit/prometheus-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if $resizing }}
        - {name: config, configMap: {name: {{ include "podfit.fullname" . }}}}
        {{- end }}
        {{- with $prometheus.tokenSecret }}
        - {name: prometheus-token, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $prometheus.caConfigMap }}
        - {name: prometheus-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
      {{- end }}
{{- if $prometheus.headers }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-headers
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
data:
  headers: {{ include "podfit.prometheusHeaders" . | b64enc }}
{{- end }}
{{- end }}
