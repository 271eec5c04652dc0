# Prometheus alert rules. Test them with: promtool test rules deploy/alerts_test.yaml
#
# Lag and queue depth come from the database, so any server still reports them
# when every ingester is down. max() folds the processes' equal answers into one.
groups:
  - name: flotsam
    rules:
      - alert: FlotsamIngestionStalled
        expr: max by (source) (flotsam_ingest_lag_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "New runs of {{ $labels.source }} are not arriving."
          description: See /status for the cause, and check that an ingester follows this source.

      - alert: FlotsamNotReporting
        expr: absent(flotsam_ingest_status_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Flotsam process is both scraped and able to reach the database.
          description: Check the database, the processes, and the token that Prometheus scrapes with.

      - alert: FlotsamPollFailing
        expr: max by (source) (flotsam_ingest_poll_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Listing {{ $labels.source }} keeps failing."
          description: See /status for the bucket's answer. Credentials may have expired.

      - alert: FlotsamNoNewRuns
        # A bucket that Prow has stopped writing to has no lag. Lengthen the window for a quiet CI.
        expr: >-
          count(flotsam_ingest_lag_seconds) > 0
          unless sum(rate(flotsam_ingest_runs_total[1h])) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: No run has been stored for a day.
          description: Check whether Prow now writes to another bucket.

      - alert: FlotsamRunsSetAside
        expr: max by (source) (flotsam_ingest_set_aside_runs) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Some runs of {{ $labels.source }} cannot be read."
          description: See /status for their errors, then run `ingest retry`.

      - alert: FlotsamRequestsFailing
        expr: >-
          sum(rate(flotsam_http_requests_total{route!~"/healthz|/readyz|/metrics",code=~"5.."}[10m]))
          / sum(rate(flotsam_http_requests_total{route!~"/healthz|/readyz|/metrics"}[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests fail.
          description: The servers' logs have the errors.
