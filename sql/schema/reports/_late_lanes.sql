-- The lanes that make a job overdue by themselves. A lane may come more than once.
-- With alert_after, those that are still unfinished after it. The first bound is the cheap one.
create or replace function pgsched._late_lanes(p_job text, p_alert_after interval)
returns table (key text, tenant text) language sql stable as $$
    select coalesce(schedule_key, ''), coalesce(tenant_id, '') from pgsched._unfinished
    where p_alert_after is not null and job between p_job and p_job
        and scheduled_at <= (select statement_timestamp() - p_alert_after)
        and expected_from <= (select statement_timestamp() - p_alert_after)
    union all
    select * from pgsched._stuck_deferrals(p_job)
    where p_alert_after is null
        and exists (select from pgsched._occurrences where job between p_job and p_job and deferred_attempt is not null)
$$;
