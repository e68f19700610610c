-- The failed runs of one instant, repaired or not. Locks: nothing.
select id as run_id, tenant_id, schedule_key, scheduled_at from pgsched.runs
where job = any ((select pgsched._all_names($job::text))::text[]) and scheduled_at = $at::timestamptz
    -- With a tenant, the index of what did not succeed would be the slower one.
    and case when $tenant_id::text is null then outcome else outcome || '' end = 'failed'
