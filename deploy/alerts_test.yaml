rule_files: [alerts.yaml]
tests:
  - name: one source stalls, and two servers say so
    interval: 1m
    input_series:
      - {series: 'flotsam_ingest_status_up{instance="a"}', values: 1x30}
      - {series: 'flotsam_ingest_lag_seconds{instance="a",source="gs://late"}', values: 0+60x30}
      - {series: 'flotsam_ingest_lag_seconds{instance="b",source="gs://late"}', values: 0+60x30}
      - {series: 'flotsam_ingest_lag_seconds{instance="a",source="gs://current"}', values: 20x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="FlotsamIngestionStalled",source="gs://late"}', value: 1}

  - name: the database goes away
    interval: 1m
    input_series:
      - {series: flotsam_ingest_status_up, values: 1x5 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="FlotsamNotReporting"}', value: 1}

  - name: polls succeed, but after five hours the bucket gets no more runs
    interval: 4m
    input_series:
      - {series: flotsam_ingest_status_up, values: 1x500}
      - {series: 'flotsam_ingest_lag_seconds{source="gs://moved"}', values: 0x500}
      - {series: flotsam_ingest_runs_total, values: 0+1x75 75x425}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 28h, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31h
        exp_samples:
          - {labels: '{alertname="FlotsamNoNewRuns"}', value: 1}
