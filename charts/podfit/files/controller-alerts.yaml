groups:
  - name: podfit-controller
    rules:
      - alert: PodfitControllerDown
        expr: absent(podfit_controller_leader{job="podfit-controller"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so boosts do not end and busy nodes are not relieved.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitControllerFailing
        expr: sum by (action) (rate(podfit_controller_failures_total{job="podfit-controller"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller keeps failing ({{ $labels.action }}). Its log says why.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitControllerCacheStale
        # The age alone would miss a cache whose lists work while its watches are refused.
        expr: >-
          podfit_cache_age_seconds{job="podfit-controller"} > 180
          or rate(podfit_cache_failures_total{job="podfit-controller"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot watch {{ $labels.resource }}, so the jobs that need them stand still."
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitBoostStuck
        expr: sum(podfit_boosts_stuck{job="podfit-controller"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Boosted pods cannot be resized back. Their BoostRevertFailed events say why.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitResizesFailing
        expr: >-
          sum by (direction) (increase(podfit_resizes_total{job="podfit-controller", outcome=~"refused|taken-back|no-room"}[45m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Resizes of running pods keep failing ({{ $labels.direction }}). The ResizeFailed events of their workloads say why.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitUnderSizing
        expr: |
          sum(increase(podfit_learn_under_sized_runs_total{job="podfit-controller"}[6h]))
            > 5 + 0.05 * (sum(increase(podfit_learn_sized_runs_total{job="podfit-controller"}[6h])) or vector(0))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5 % of the runs that right-size sized outgrew their memory request. Consider right-size.caution=high.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitSizesRolledBack
        expr: sum by (cause) (increase(podfit_harm_total{job="podfit-controller"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod came to harm after right-size had lowered its request, so its workload has its written requests again. Its SizeRolledBack event says more.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
      - alert: PodfitHistoriesFull
        expr: sum(increase(podfit_learn_refused_total{job="podfit-controller"}[1h])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A namespace has 1,000 usage histories in use, so its new workloads are not learned. The controller's log names it.
          description: See docs/guide/troubleshooting.md#the-controller-is-in-trouble in podfit's repository.
