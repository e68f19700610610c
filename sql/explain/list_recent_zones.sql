-- The zones of a job's newest runs, for when the directory cannot be asked. Locks: nothing.
select distinct time_zone from (
    select time_zone from unnest(pgsched._all_names($job::text)) each_name, lateral (
        select time_zone, scheduled_at from pgsched.runs
        where job = each_name and ($tenant_id::text is null or tenant_id = $tenant_id::text) and time_zone <> 'tenant'
        order by scheduled_at desc limit case when $tenant_id::text is null then 100000 else 1 end) of_name
    order by scheduled_at desc limit case when $tenant_id::text is null then 100000 else 1 end) recent
