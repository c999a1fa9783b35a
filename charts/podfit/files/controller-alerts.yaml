groups:
  - name: podfit-controller
    rules:
      - alert: PodfitControllerDown
        expr: absent(podfit_controller_leader{job="podfit-controller"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so boosts do not end and busy nodes are not relieved.
      - alert: PodfitControllerFailing
        expr: sum by (action) (rate(podfit_controller_failures_total{job="podfit-controller"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller keeps failing ({{ $labels.action }}). Its log says why.
