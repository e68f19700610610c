# Add this file to `rule_files`. Test a change with: promtool test rules alerts.test.yaml
groups:
  - name: pgsched
    rules:
      # Every worker reports a backlog for each of its jobs, even an empty one, for as long as
      # it can read the database.
      - alert: PgschedNoWorkers
        expr: absent(scheduled_job_backlog)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No worker reports metrics. Run: pgsched workers"

      # The database judges this, from each job's own schedule and alert_after.
      - alert: PgschedJobOverdue
        expr: max by (job_name) (scheduled_job_overdue) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job_name }} is overdue. Run: pgsched why {{ $labels.job_name }}"

      # increase() misses a series' first value, so a new series above zero counts as well.
      - alert: PgschedRunsFailed
        expr: >-
          sum by (job_name) (increase(scheduled_job_runs_total{status="failed"}[15m])) > 0
          or sum by (job_name) (
            scheduled_job_runs_total{status="failed"}
            unless last_over_time(scheduled_job_runs_total{status="failed"}[1h] offset 15m)
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} failed. Run: pgsched runs {{ $labels.job_name }} --outcome failed"

      - alert: PgschedInstantsMissed
        expr: >-
          sum by (job_name) (increase(scheduled_job_runs_total{status="missed"}[15m])) > 0
          or sum by (job_name) (
            scheduled_job_runs_total{status="missed"}
            unless last_over_time(scheduled_job_runs_total{status="missed"}[1h] offset 15m)
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} missed an instant. Run: pgsched runs {{ $labels.job_name }} --outcome missed"

      # Each worker reports the backlog of all, hence max.
      - alert: PgschedBacklogPersists
        expr: max by (job_name) (scheduled_job_backlog) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} has {{ $value }} occurrences waiting for a worker."

      # The lag includes a job's jitter: leave out those with more than five minutes of it.
      - alert: PgschedRunsStartLate
        expr: >-
          histogram_quantile(0.95, sum by (job_name, le) (
            rate(scheduled_job_start_lag_seconds_bucket[30m])
          )) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} starts more than five minutes late."
