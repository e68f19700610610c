-- The missed instants that an instant is one of, if any. A gap is recorded at its last instant, once
-- for each schedule and zone. Locks: nothing.
select min(missed_from) as first, max(scheduled_at) as last, max(missed_count) as instants,
    count(distinct (schedule_key, tenant_id)) as schedules, min(id) as run_id,
    bool_or(tenant_id is null and not pgsched._gap_was_filled(job, schedule_key, $at::timestamptz)) as has_no_tenant
from pgsched.runs
where job = $job::text and outcome = 'missed' and occurrence_id is null and missed_from <= $at::timestamptz
    and scheduled_at = (
        select scheduled_at from pgsched.runs where job = $job::text and scheduled_at >= $at::timestamptz
        order by scheduled_at limit 1)
having count(*) > 0
