groups:
  - name: podfit
    rules:
      - alert: PodfitDown
        expr: absent(up{job="podfit"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of podfit is up, so pods are not being sized.
          description: See docs/guide/troubleshooting.md#the-webhook-is-not-answering in podfit's repository.
      - alert: PodfitNotReached
        # The API server's view. With failurePolicy Ignore, nothing else shows a blocked port.
        expr: >-
          sum(rate(apiserver_admission_webhook_fail_open_count{name="pods.podfit.io"}[5m])) > 0
          or sum(rate(apiserver_admission_webhook_rejection_count{name="pods.podfit.io"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server's calls to podfit fail. Run podfit check.
          description: See docs/guide/troubleshooting.md#the-webhook-is-not-answering in podfit's repository.
      - alert: PodfitCertificateExpiring
        expr: podfit_certificate_expiry_timestamp_seconds{job="podfit"} - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The certificate of {{ $labels.pod }} has less than a week left.
          description: See docs/guide/troubleshooting.md#the-webhook-is-not-answering in podfit's repository.
      - alert: PodfitCertificateStuck
        expr: podfit_certificate_current{job="podfit"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot refresh its certificate. Its log says why."
          description: See docs/guide/troubleshooting.md#the-webhook-is-not-answering in podfit's repository.
      - alert: PodfitConfigInvalid
        expr: podfit_config_valid{job="podfit"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} is using its last good config, and could not restart."
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitCacheStale
        # A quiet watch is renewed within 90 seconds, so this is two renewals missed.
        expr: podfit_cache_age_seconds{job="podfit"} > 180
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot watch {{ $labels.resource }}."
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitCacheForbidden
        expr: max by (resource) (podfit_cache_forbidden{job="podfit"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: podfit's role does not let it watch {{ $labels.resource }}. Upgrade the chart.
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitPolicyFailing
        expr: sum by (policy) (increase(podfit_policy_failures_total{job="podfit"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} has failed, and was left out for those pods.
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitPluginBroken
        expr: max(podfit_broken_plugins{job="podfit"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A plugin could not be loaded. podfit policies says why.
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitSkippingPods
        expr: >-
          sum by (reason) (rate(podfit_reviews_skipped_total{job="podfit",
          reason=~"busy|error|unavailable|unreadable"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pods are being left as written ({{ $labels.reason }}).
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
      - alert: PodfitSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (le) (rate(podfit_review_duration_seconds_bucket{job="podfit"}[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes more than half a second.
          description: See docs/guide/troubleshooting.md#the-webhook-is-not-answering in podfit's repository.
      - alert: PodfitBadSettings
        expr: sum(rate(podfit_bad_settings_total{job="podfit"}[30m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A podfit.io label or annotation is unusable. The log names its namespace.
          description: See docs/guide/troubleshooting.md#pods-are-left-as-written in podfit's repository.
