-- The missed instants that an instant is one of, if any. A gap is recorded at its last instant, once
-- for each schedule and zone. Locks: nothing.
select min(missed_from) as first, max(scheduled_at) as last, max(missed_count) as instants,
    count(distinct (schedule_key, tenant_id)) as schedules, min(id) as run_id,
    bool_or(tenant_id is null
        and not pgsched._gap_was_filled((select pgsched._first_name($job::text)), schedule_key, $at::timestamptz)) as has_no_tenant
from pgsched.runs
where job = any ((select pgsched._all_names($job::text))::text[]) and outcome = 'missed'
    and occurrence_id is null and missed_from <= $at::timestamptz
    and scheduled_at = (
        select min(r.scheduled_at) from unnest(pgsched._all_names($job::text)) name, lateral (
            select scheduled_at from pgsched.runs where job = name and scheduled_at >= $at::timestamptz
            order by scheduled_at limit 1) r)
having count(*) > 0
