-- The instant and lane of each of some runs, if it still stands as failed or cancelled, and nothing
-- has decided it since. Locks: nothing.
select standing.run_id, r.schedule_key, r.tenant_id, r.scheduled_at
from unnest($run_ids::bigint[]) listed (id),
    lateral (select * from pgsched.runs where id = listed.id offset 0) r,
    lateral (select * from pgsched._recorded_outcome($job::text, r.schedule_key, r.tenant_id, r.scheduled_at) offset 0) standing
where standing.outcome in ('failed', 'cancelled')
    and standing.run_id <= (select max(id) from unnest($run_ids::bigint[]) id)
order by r.scheduled_at, r.tenant_id
