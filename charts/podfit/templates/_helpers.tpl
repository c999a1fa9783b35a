{{/* A valid name for a Service, and short enough to stay one with any suffix used here. */}}
{{- define "podfit.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-podfit" .Release.Name) (contains "podfit" .Release.Name) -}}
{{- if regexMatch "^[0-9]" $name }}{{ $name = print "podfit-" .Release.Name }}{{ end -}}
{{- $name | replace "." "-" | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{- define "podfit.selectorLabels" -}}
app.kubernetes.io/name: podfit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "podfit.webhookSelectorLabels" -}}
{{ include "podfit.selectorLabels" . }}
app.kubernetes.io/component: webhook
{{- end }}

{{- define "podfit.labels" -}}
{{ include "podfit.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of most namespaced objects. */}}
{{- define "podfit.metadata" -}}
name: {{ include "podfit.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "podfit.labels" . | nindent 2 }}
{{- end }}

{{- define "podfit.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "podfit.podSecurityContext" -}}
{{ toYaml (.Values.podSecurityContext | default dict) }}
{{- end }}

{{- define "podfit.containerSecurityContext" -}}
{{ toYaml (.Values.containerSecurityContext | default dict) }}
{{- end }}

{{- define "podfit.priorityClassName" -}}
{{ .Values.priorityClassName | default (include "podfit.fullname" .) }}
{{- end }}

{{/* The part of a pod spec that all of podfit's pods share. */}}
{{- define "podfit.podSpec" -}}
{{- /* A Service named podfit would set PODFIT_PORT, which is one of podfit's own variables. */ -}}
enableServiceLinks: false
priorityClassName: {{ include "podfit.priorityClassName" . }}
securityContext:
  {{- include "podfit.podSecurityContext" . | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if any of the controller's jobs is enabled. */}}
{{- define "podfit.controllerEnabled" -}}
{{- range .Values.controller }}{{ if and (kindIs "map" .) .enabled }}true{{ end }}{{ end -}}
{{- end }}

{{/* "on" or "dry-run" if the resize job runs. `helm upgrade --reuse-values` can leave it unset. */}}
{{- define "podfit.resizing" -}}
{{- $resize := .Values.controller.resize | default dict }}
{{- if $resize.enabled }}{{ if or $resize.dryRun (not .Values.webhook.enabled) }}dry-run{{ else }}on{{ end }}{{ end -}}
{{- end }}

{{/* webhook.namespaceExpressions, as for `kubectl -l`. */}}
{{- define "podfit.namespaceSelector" -}}
{{- range $index, $each := .Values.webhook.namespaceExpressions }}
{{- if $index }},{{ end }}{{ if eq .operator "DoesNotExist" }}!{{ end }}{{ .key }}
{{- with .values }} {{ lower $each.operator }} ({{ join "," . }}){{ end }}
{{- end }}
{{- end }}

{{/* One "Name: value" on each line. toJson keeps a large number out of exponent form. */}}
{{- define "podfit.prometheusHeaders" -}}
{{- range $name, $value := (.Values.controller.prometheus).headers }}
{{- printf "%s: %s\n" $name (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}
{{- end }}

{{- define "podfit.secretName" -}}
{{- if eq .Values.tls.mode "secret" -}}
{{ .Values.tls.secretName }}
{{- else if eq .Values.tls.mode "cert-manager" -}}
{{ include "podfit.fullname" . }}-cert
{{- else -}}
{{ include "podfit.fullname" . }}-tls
{{- end }}
{{- end }}

{{/* Not empty if podfit is to make its path secret, but the running replicas may answer only at /mutate. */}}
{{- define "podfit.pathIsOpen" -}}
{{- if eq .Values.tls.mode "self-managed" }}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "podfit.fullname" .) }}
{{- range $live.webhooks }}{{ if eq (dig "clientConfig" "service" "path" "" .) "/mutate" }}true{{ end }}{{ end }}
{{- end }}
{{- end }}

{{/* The mode of a namespace with no mode label. YAML reads a bare off as false. */}}
{{- define "podfit.defaultMode" -}}
{{ .Values.defaultMode | default "off" }}
{{- end }}

{{- define "podfit.config" -}}
{{- $unavailable := .Values.unavailable | default list }}
{{- if not .Values.controller.startupBoost.enabled }}
{{- $unavailable = append $unavailable "startup-boost" }}
{{- end }}
{{- if or (not .Values.controller.spareCapacity.enabled) .Values.controller.spareCapacity.dryRun }}
{{- $unavailable = append $unavailable "opportunistic" }}
{{- end }}
{{- /* Histories outlive the job, but nothing would notice if their sizes did harm. */}}
{{- if not (.Values.controller.learn).enabled }}
{{- $unavailable = append $unavailable "right-size" }}
{{- end }}
{{- $spare := .Values.controller.spareCapacity }}
{{- toYaml (dict
  "defaultMode" (include "podfit.defaultMode" .)
  "profiles" (.Values.profiles | default dict)
  "rules" (.Values.rules | default list)
  "spareNodeShare" (minf $spare.admitThreshold $spare.maxOverallocation)
  "unavailable" (uniq $unavailable)
) }}
{{- end }}

{{/* Takes a path, a map and its valid keys. The nearest key is the one that shares most of its pairs of letters. */}}
{{- define "podfit.checkKeys" -}}
{{- $path := index . 0 }}
{{- $valid := splitList " " (index . 2) }}
{{- range $key, $_ := ternary (index . 1) dict (kindIs "map" (index . 1)) }}
{{- if not (has $key $valid) }}
{{- $advice := print "use one of " (join ", " $valid) }}
{{- $best := 0.3 }}
{{- range $word := $valid }}
{{- $shared := 0 }}
{{- range $at := until (len $word | add -1 | int) }}
{{- if contains (substr $at (add $at 2 | int) (lower $word)) (lower $key) }}{{ $shared = add1 $shared }}{{ end }}
{{- end }}
{{- $likeness := divf (mul 2 $shared) (add (len $word) (len $key) -2) }}
{{- if gt $likeness $best }}{{ $best = $likeness }}{{ $advice = printf "did you mean %s?" $word }}{{ end }}
{{- end }}
{{- fail (printf "%s.%s: unknown key; %s" $path $key $advice) }}
{{- end }}
{{- end }}
{{- end }}
