{{- /* Mistakes that involve two values. The schema finds the others, and its messages cannot say why. */}}
{{- with .Values }}
{{- if and .hostNetwork (has 10250 (list (int .port) (int .adminPort))) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: set port and adminPort to ones that are free on the nodes" }}
{{- end }}
{{- if eq (int .port) (int .adminPort) }}
{{- fail "port and adminPort must differ" }}
{{- end }}
{{- if and .autoscaling.enabled (gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas)) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- if has .check.probeNamespace (list "kube-system" $.Release.Namespace) }}
{{- fail (printf "check.probeNamespace: podfit never sizes pods in %s" .check.probeNamespace) }}
{{- end }}
{{- if and (include "podfit.resizing" $) (not (.controller.learn).enabled) }}
{{- fail "controller.resize.enabled needs controller.learn.enabled, which keeps the usage histories" }}
{{- end }}
{{- if and (.controller.prometheus).headers (.controller.prometheus).headersSecret }}
{{- fail "give controller.prometheus.headers or headersSecret, but not both; to drop earlier headers, use --reset-then-reuse-values --set controller.prometheus.headers=null" }}
{{- end }}
{{- if and (.controller.prometheus).labels (not (.controller.prometheus).url) }}
{{- fail "controller.prometheus.labels needs controller.prometheus.url" }}
{{- end }}
{{- /* `helm upgrade --reuse-values` brings the former default along. */}}
{{- if ne (.controller.spareCapacity.interval | default "15s") "15s" }}
{{- fail "controller.spareCapacity.interval is now controller.interval, which every job follows: rename it in your values" }}
{{- end }}
{{- range $label := list "name" "instance" "component" "version" "managed-by" }}
{{- if hasKey ($.Values.podLabels | default dict) (print "app.kubernetes.io/" $label) }}
{{- fail (printf "podLabels cannot set app.kubernetes.io/%s, which the chart sets" $label) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* podfit checks the rest of a rule as it starts, since only it knows its policies and plugins. */}}
{{- range $index, $rule := .Values.rules }}
{{- $path := ternary (printf "rules[%d]" $index) (print "rules." .name) (empty .name) }}
{{- include "podfit.checkKeys" (list $path $rule "name match set skip groupBy") }}
{{- include "podfit.checkKeys" (list (print $path ".match") .match "namespaces owners resources containers images namespaceSelector podSelector") }}
{{- end }}

{{- with .Values.tls }}
{{- if and (eq .mode "secret") (not .secretName) }}
{{- fail "tls.mode=secret needs tls.secretName" }}
{{- end }}
{{- if and (ne .mode "secret") (or .secretName .caBundle) }}
{{- fail "tls.secretName and tls.caBundle need tls.mode=secret" }}
{{- end }}
{{- if and .issuerRef (ne .mode "cert-manager") }}
{{- fail "tls.issuerRef needs tls.mode=cert-manager" }}
{{- end }}
{{- if and .issuerRef (not .issuerRef.name) }}
{{- fail "tls.issuerRef needs a name" }}
{{- end }}
{{- if and .caBundle (not (contains "-----BEGIN CERTIFICATE-----" .caBundle)) }}
{{- fail "tls.caBundle must be PEM, not base64: use --set-file tls.caBundle=ca.crt" }}
{{- end }}
{{- if contains "PRIVATE KEY-----" (.caBundle | default "") }}
{{- fail "tls.caBundle holds a private key, and anyone who can read the webhook configuration would see it" }}
{{- end }}
{{- end }}
