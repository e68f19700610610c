-- The latest runs of one lane and instant, re-runs included, newest first. Locks: nothing.
with lane as materialized (
    select id, attempt, origin, outcome, started_at, duration, pgsched._excerpt(error, 200) as error
    from pgsched.runs
    where job = any ((select pgsched._all_names($job::text))::text[]) and scheduled_at = $at::timestamptz
        and (tenant_id = $tenant_id::text or ($tenant_id::text is null and tenant_id is null))
        and (schedule_key = $key::text or ($key::text is null and schedule_key is null)))
select * from lane order by id desc limit $most::integer
