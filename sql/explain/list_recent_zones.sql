-- The zones of a job's newest runs, for when the directory cannot be asked. Locks: nothing.
select distinct time_zone from (
    select time_zone from pgsched.runs
    where job = $job::text and ($tenant_id::text is null or tenant_id = $tenant_id::text)
        and time_zone <> 'tenant'
    order by scheduled_at desc limit case when $tenant_id::text is null then 100000 else 1 end) recent
