# Prometheus alerts for Rankwise. Name this file under `rule_files`, and scrape /metrics in a job called
# `rankwise`. troubleshooting.md has the remedy for each alert.
#
# Every replica reports the same findings, so `max by` makes one alert of them.
groups:
  - name: rankwise
    rules:
      - alert: RankwiseDown
        expr: absent(up{job="rankwise"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Rankwise answers Prometheus.

      - alert: RankwiseDatabaseDown
        expr: rankwise_database_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."

      - alert: RankwiseServerErrors
        expr: >
          sum(rate(rankwise_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(rankwise_request_seconds_count[5m])) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of the requests to Rankwise fail.

      # Workers serve all datasets, so this is one alert. It waits out a restart, and a first start's compiling.
      - alert: RankwiseNoWorker
        expr: max(rankwise_health{code="no_worker"}) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No Rankwise worker is running, so no model is fitted.

      - alert: RankwiseQualityFell
        expr: max by (dataset) (rankwise_health{code="quality_fell"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.dataset }} is served by a much worse model. Its /health names the version to pin."

      - alert: RankwiseFitFailed
        expr: max by (dataset) (rankwise_health{code="fit_failed"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The last fit of {{ $labels.dataset }} failed. Its /health says why."

      - alert: RankwiseSuspectData
        expr: max by (dataset, code) (rankwise_health{code!~"no_worker|quality_fell|fit_failed"}) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dataset }} has the finding {{ $labels.code }}. Its /health gives the remedy."
