-- Each instant and lane of a period whose outcome is a failure. Locks: nothing.
select run_id, schedule_key, tenant_id, scheduled_at from pgsched.outcomes
where first_name = $job::text and outcome = 'failed' and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and scheduled_at = any (array(
        select distinct scheduled_at from pgsched.runs
        where job = any (pgsched._all_names($job::text)) and outcome = 'failed'
            and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz))
order by scheduled_at, tenant_id
