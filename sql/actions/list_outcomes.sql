-- The lanes and instants of a period that have failed, or were cancelled on request. Locks: nothing.
select run_id, schedule_key, tenant_id, scheduled_at from pgsched.outcomes o
where first_name = (select pgsched._first_name($job::text)) and outcome = $outcome::text
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and scheduled_at = any (array(
        select distinct scheduled_at from pgsched.runs
        where job = any ((select pgsched._all_names($job::text))::text[]) and outcome <> 'succeeded' and outcome = $outcome::text
            and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz))
    and (outcome = 'failed'
        or (select error from pgsched.runs where id = o.run_id) is distinct from pgsched._stop_reason('unschedule'))
