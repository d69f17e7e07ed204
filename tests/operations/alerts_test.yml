# For `promtool test rules`.
rule_files: [../../docs/alerts.yml]

tests:
  - name: two replicas raise one alert, which ends with the finding
    interval: 1m
    input_series:
      - {series: 'rankwise_health{dataset="shop", code="dominant_item", instance="a"}', values: 0 1x3 0x3}
      - {series: 'rankwise_health{dataset="shop", code="dominant_item", instance="b"}', values: 0 1x3 0x3}
      - {series: 'rankwise_health{dataset="films", code="dominant_item", instance="a"}', values: 0x8}
      - {series: 'rankwise_health{dataset="shop", code="quality_fell", instance="a"}', values: 0 1x3 0x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: RankwiseSuspectData}
      - eval_time: 3m
        alertname: RankwiseSuspectData
        exp_alerts:
          - exp_labels: {severity: warning, dataset: shop, code: dominant_item}
            exp_annotations: {summary: shop has the finding dominant_item. Its /health gives the remedy.}
      - eval_time: 2m
        alertname: RankwiseQualityFell
        exp_alerts:
          - exp_labels: {severity: critical, dataset: shop}
            exp_annotations:
              summary: shop is served by a much worse model. Its /health names the version to pin.
      - {eval_time: 5m, alertname: RankwiseSuspectData}
      - {eval_time: 5m, alertname: RankwiseQualityFell}

  - name: a worker's restart and a fit that is retried raise nothing, but lasting trouble does
    interval: 1m
    input_series:
      - {series: 'rankwise_health{dataset="shop", code="no_worker"}', values: 1 1 0 1x9}
      - {series: 'rankwise_health{dataset="films", code="no_worker"}', values: 1 1 0 1x9}
      - {series: 'rankwise_health{dataset="shop", code="fit_failed"}', values: 1 1 0 1x9}
    alert_rule_test:
      - {eval_time: 5m, alertname: RankwiseNoWorker}
      - {eval_time: 7m, alertname: RankwiseFitFailed}
      - eval_time: 6m
        alertname: RankwiseNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Rankwise worker is running, so no model is fitted."}
      - eval_time: 8m
        alertname: RankwiseFitFailed
        exp_alerts:
          - exp_labels: {severity: warning, dataset: shop}
            exp_annotations: {summary: The last fit of shop failed. Its /health says why.}
      - {eval_time: 8m, alertname: RankwiseSuspectData}

  - name: Rankwise is down only when every replica is
    interval: 1m
    input_series:
      - {series: 'up{job="rankwise", instance="a"}', values: 0x9}
      - {series: 'up{job="rankwise", instance="b"}', values: 1x4 0x4}
      - {series: 'rankwise_database_up{instance="b"}', values: 1 0x3}
    alert_rule_test:
      - {eval_time: 4m, alertname: RankwiseDown}
      - eval_time: 7m
        alertname: RankwiseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica of Rankwise answers Prometheus.}
      - {eval_time: 2m, alertname: RankwiseDatabaseDown}
      - eval_time: 3m
        alertname: RankwiseDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: b cannot reach its database.}

  - name: server errors count as a share, and the callers' mistakes do not
    interval: 1m
    input_series:
      - {series: 'rankwise_request_seconds_count{status="404"}', values: 0+100x40}
      - {series: 'rankwise_request_seconds_count{status="503"}', values: 0+1x19 20+20x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: RankwiseServerErrors}
      - eval_time: 35m
        alertname: RankwiseServerErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Over 5% of the requests to Rankwise fail.}
