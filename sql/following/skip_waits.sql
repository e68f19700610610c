-- Records some waits, which are locked, as skipped-upstream. Each stays, asleep, for a repair.
with skipped as materialized (
    select nextval('pgsched.runs_id_seq') as new_run_id, given.reason, w.*
    from unnest($ids::bigint[], $reasons::text[]) given (id, reason), lateral (
        select ctid as tid, * from pgsched._waits where id = given.id offset 0) w
), kept as (
    update pgsched._waits w set run_id = new_run_id, look_at = null, expires_at = null, request_id = null, error = null
    from skipped where w.ctid = skipped.tid
)
insert into pgsched.runs (
    id, job, schedule_key, tenant_id, scheduled_at, origin, outcome, error, time_zone, request_id, period,
    for_other_period)
overriding system value
select new_run_id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, 'skipped-upstream', reason,
    time_zone, request_id, period, for_other_period
from skipped
returning id
