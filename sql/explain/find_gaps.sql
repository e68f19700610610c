-- A schedule's missed rows that cover any of a period. A gap is recorded for the schedule, so
-- $tenant_id is null for one that fans out. "filled" are those of $instants that have since been
-- run for all tenants. Locks: nothing.
select id, missed_from, scheduled_at, missed_count, error, array(
        select at from unnest($instants::timestamptz[]) at
        where case when at between missed_from and scheduled_at and tenant_id is null
                   then pgsched._gap_was_filled($job::text, schedule_key, at) end) as filled
from pgsched.runs
where job = any (pgsched._all_names($job::text)) and outcome = 'missed' and occurrence_id is null
    and scheduled_at >= $first::timestamptz and missed_from <= $last::timestamptz
    and (schedule_key = $key::text or ($key::text = '' and schedule_key is null))
    and tenant_id is not distinct from $tenant_id::text
    and ($zone::text is null or time_zone = $zone::text)
