rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: only the loss of the last worker pages
    interval: 1m
    input_series:
      - {series: 'scheduled_job_backlog{job_name="a.b",instance="1"}', values: 0x5 stale}
      - {series: 'scheduled_job_backlog{job_name="a.b",instance="2"}', values: 0x20 stale}
    alert_rule_test:
      - {alertname: PgschedNoWorkers, eval_time: 24m, exp_alerts: []}
      - alertname: PgschedNoWorkers
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker reports metrics. Run: pgsched workers"}

  - name: an overdue job pages once, however many workers report it
    interval: 1m
    input_series:
      - {series: 'scheduled_job_overdue{job_name="billing.send-invoices",instance="1"}', values: 0x10 1x20}
      - {series: 'scheduled_job_overdue{job_name="billing.send-invoices",instance="2"}', values: 0x10 1x20}
      - {series: 'scheduled_job_overdue{job_name="a.b",instance="1"}', values: 0x30}
    alert_rule_test:
      - {alertname: PgschedJobOverdue, eval_time: 13m, exp_alerts: []}
      - alertname: PgschedJobOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job_name: billing.send-invoices}
            exp_annotations:
              summary: "billing.send-invoices is overdue. Run: pgsched why billing.send-invoices"

  - name: one failure alerts for a while, even before its worker's first scrape
    interval: 1m
    input_series:
      - {series: 'scheduled_job_runs_total{job_name="a.b",status="failed",instance="1"}', values: 0x30 1x90}
      - {series: 'scheduled_job_runs_total{job_name="a.b",status="failed",instance="2"}', values: _x70 1x50}
      - {series: 'scheduled_job_runs_total{job_name="a.c",status="failed",instance="1"}', values: 0x120}
      - {series: 'scheduled_job_runs_total{job_name="a.c",status="succeeded",instance="1"}', values: 0+1x120}
    alert_rule_test:
      - {alertname: PgschedRunsFailed, eval_time: 5m, exp_alerts: []}
      - alertname: PgschedRunsFailed
        eval_time: 35m
        exp_alerts: &failed
          - exp_labels: {severity: warning, job_name: a.b}
            exp_annotations: {summary: "a.b failed. Run: pgsched runs a.b --outcome failed"}
      - {alertname: PgschedRunsFailed, eval_time: 60m, exp_alerts: []}
      - {alertname: PgschedRunsFailed, eval_time: 75m, exp_alerts: *failed}
      - {alertname: PgschedRunsFailed, eval_time: 100m, exp_alerts: []}

  - name: each missed instant alerts, and a gap in the scrapes does not
    interval: 1m
    input_series:
      - series: 'scheduled_job_runs_total{job_name="a.b",status="missed"}'
        values: _x10 1x20 stale _x10 1x30 2x30
    alert_rule_test:
      - alertname: PgschedInstantsMissed
        eval_time: 12m
        exp_alerts: &missed
          - exp_labels: {severity: warning, job_name: a.b}
            exp_annotations: {summary: "a.b missed an instant. Run: pgsched runs a.b --outcome missed"}
      - {alertname: PgschedInstantsMissed, eval_time: 52m, exp_alerts: []}
      - {alertname: PgschedInstantsMissed, eval_time: 80m, exp_alerts: *missed}

  - name: a backlog that drains is quiet, and one that stays is counted once
    interval: 1m
    input_series:
      - {series: 'scheduled_job_backlog{job_name="a.fan-out",instance="1"}', values: 1000-100x10 0x20}
      - {series: 'scheduled_job_backlog{job_name="a.stuck",instance="1"}', values: 7x30}
      - {series: 'scheduled_job_backlog{job_name="a.stuck",instance="2"}', values: 7x30}
    alert_rule_test:
      - {alertname: PgschedBacklogPersists, eval_time: 9m, exp_alerts: []}
      - alertname: PgschedBacklogPersists
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: a.stuck}
            exp_annotations: {summary: a.stuck has 7 occurrences waiting for a worker.}

  - name: only the job that starts late alerts
    interval: 1m
    input_series:
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.late",le="300"}', values: 0+5x30}
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.late",le="900"}', values: 0+10x30}
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.late",le="+Inf"}', values: 0+10x30}
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.prompt",le="300"}', values: 0+99x30}
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.prompt",le="900"}', values: 0+100x30}
      - {series: 'scheduled_job_start_lag_seconds_bucket{job_name="a.prompt",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: PgschedRunsStartLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: a.late}
            exp_annotations: {summary: a.late starts more than five minutes late.}
