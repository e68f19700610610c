-- The given rows of the history, by job and outcome, for the log and the metrics. Locks: nothing.
select job, outcome, error_code, count(*) as runs, sum(missed_count)::bigint as instants,
    min(coalesce(missed_from, scheduled_at)) as first, max(scheduled_at) as last,
    min(tenant_id) as tenant_id, min(error) as error
from pgsched.runs where id = any ($ids::bigint[])
group by job, outcome, error_code
