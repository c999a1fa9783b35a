# As 0.2.0 wrote them: one of runs, and one of a service.
apiVersion: podfit.io/v1
kind: UsageHistory
metadata:
  name: cronjob-report-1166a5f131
  namespace: team
spec:
  format: 1
  workload: CronJob/report
  service: false
  updated: '2026-12-28T23:59:59Z'
  runs: 6
  sizes: app 194m 449Mi, proxy 31m 176Mi
  containers:
  - name: app
    cpu:
      writtenAt: '2026-12-28T23:53:19Z'
      written: '1'
      measured: 5
      within: 5
      used: 180m
      request: 194m
      measurements: |
        1798070399 5f2c81a0 300 120
        1798156799 5f2c81a1 301 180
        1798243199 5f2c81a2 302 -
        1798329599 5f2c81a3 303 150
        1798415999 5f2c81a4 304 90
        1798502399 5f2c81a5 305 140
    memory:
      writtenAt: '2026-12-28T23:53:19Z'
      written: 256Mi
      measured: 5
      within: 5
      used: 300Mi
      request: 449Mi
      cautious: 594Mi
      floor: 512Mi
      limit: 768Mi
      measurements: |
        1798070399 5f2c81a0 300 210
        1798156799 5f2c81a1 301 260
        1798243199 5f2c81a2 302 -
        1798329599 5f2c81a3 303 300 512 768
        1798415999 5f2c81a4 304 230
        1798502399 5f2c81a5 305 250
  - name: proxy
    cpu:
      writtenAt: '2026-12-28T23:53:19Z'
      measured: 6
      within: 6
      used: 20m
      request: 31m
      measurements: |
        1798070399 5f2c81a0 300 20
        1798156799 5f2c81a1 301 20
        1798243199 5f2c81a2 302 20
        1798329599 5f2c81a3 303 20
        1798415999 5f2c81a4 304 20
        1798502399 5f2c81a5 305 20
    memory:
      writtenAt: '2026-12-28T23:53:19Z'
      written: 1Gi
      measured: 6
      within: 6
      used: 45Mi
      request: 176Mi
      cautious: 307Mi
      measurements: |
        1798070399 5f2c81a0 300 40
        1798156799 5f2c81a1 301 41
        1798243199 5f2c81a2 302 42
        1798329599 5f2c81a3 303 43
        1798415999 5f2c81a4 304 44
        1798502399 5f2c81a5 305 45
---
apiVersion: podfit.io/v1
kind: UsageHistory
metadata:
  name: deployment-web-55e00ed7f5
  namespace: team
spec:
  format: 1
  workload: Deployment/web
  service: true
  updated: '2026-12-28T23:59:59Z'
  days: 6
  sizes: app 175m 443Mi, proxy 32m 176Mi
  containers:
  - name: app
    cpu:
      writtenAt: '2026-12-28T23:53:19Z'
      written: '1'
      measured: 4
      within: 3
      used: 150m
      request: 175m
      measurements: |
        1798070399 20810 86400 120
        1798156799 20811 86400 180
        1798243199 20812 86400 -
        1798329599 20813 86400 150
        1798415999 20814 86400 90
        1798502399 20815 86400 140
    memory:
      writtenAt: '2026-12-28T23:53:19Z'
      written: 256Mi
      measured: 4
      within: 4
      used: 300Mi
      request: 443Mi
      cautious: 601Mi
      floor: 512Mi
      limit: 768Mi
      measurements: |
        1798070399 20810 86400 210
        1798156799 20811 86400 260
        1798243199 20812 86400 -
        1798329599 20813 86400 300 512 768
        1798415999 20814 86400 230
        1798502399 20815 86400 250
  - name: proxy
    cpu:
      writtenAt: '2026-12-28T23:53:19Z'
      measured: 5
      within: 5
      used: 20m
      request: 32m
      measurements: |
        1798070399 20810 86400 20
        1798156799 20811 86400 20
        1798243199 20812 86400 20
        1798329599 20813 86400 20
        1798415999 20814 86400 20
        1798502399 20815 86400 20
    memory:
      writtenAt: '2026-12-28T23:53:19Z'
      written: 1Gi
      measured: 5
      within: 5
      used: 45Mi
      request: 176Mi
      cautious: 308Mi
      measurements: |
        1798070399 20810 86400 40
        1798156799 20811 86400 41
        1798243199 20812 86400 42
        1798329599 20813 86400 43
        1798415999 20814 86400 44
        1798502399 20815 86400 45
