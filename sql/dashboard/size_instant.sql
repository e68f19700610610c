-- How many runs an instant has, up to $most. Locks: nothing.
select count(*) as runs from (
    select from pgsched.runs
    where job = any ((select pgsched._all_names($job::text))::text[]) and scheduled_at = $at::timestamptz
    order by job, tenant_id limit $most::integer) first_runs
