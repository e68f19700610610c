-- The lane and instant of a run, if it stands as failed or cancelled. Locks: nothing.
select standing.run_id, r.schedule_key, r.tenant_id, r.scheduled_at, standing.outcome
from pgsched.runs r, pgsched._first_name($job::text) first_name,
    pgsched._recorded_outcome(first_name, r.schedule_key, r.tenant_id, r.scheduled_at) standing
where r.id = $id::bigint and pgsched._first_name(r.job) = first_name and standing.outcome in ('failed', 'cancelled')
