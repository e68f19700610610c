-- How many runs an instant has, up to $most. Locks: nothing.
select count(*) as runs from (
    select from pgsched.runs where job = $job::text and scheduled_at = $at::timestamptz
    order by tenant_id limit $most::integer) first_runs
