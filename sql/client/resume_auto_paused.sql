-- Lifts the pauses that pause_after_failures has made within a filter, and no other. Gives how many
-- lanes have resumed. Locks: their schedules.
with resumed as materialized (
    select coalesce(sum(pgsched._resume(job, key, $tenant_id::text, 'failures', null)), 0)::bigint as lanes
    from (
        select distinct job, coalesce(schedule_key, '') as key from pgsched._auto_paused
        where job = pgsched._first_name($job::text) and ($key::text is null or coalesce(schedule_key, '') = $key::text)
            and ($tenant_id::text is null or tenant_id = $tenant_id::text)
        order by key) paused
)
select lanes, pgsched._audit('resume', pgsched._first_name($job::text), $key::text, $tenant_id::text, $by::text,
    $reason::text, jsonb_build_object('count', lanes, 'auto_paused', true))::text
from resumed
