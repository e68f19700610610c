-- The lanes of a job that keep deferring, for a job with no alert_after. The lane's next instant has
-- come, and was skipped or is waiting; or it has deferred more than once, and began a day ago.
create or replace function pgsched._stuck_deferrals(p_job text) returns table (key text, tenant text)
language plpgsql stable rows 10 set enable_seqscan = off set jit = off as $$
declare
    a_day_ago timestamptz := statement_timestamp() - interval '1 day';
    oldest timestamptz := (
        select min(scheduled_at) from pgsched._occurrences where job = p_job and deferred_attempt is not null);
begin
    return query
    select o.key::text, o.tenant::text from pgsched._occurrences o
    where o.job = p_job and deferred_attempt is not null and id in (
        select blocked_by from pgsched.runs
        where job = any (pgsched._all_names(p_job)) and scheduled_at > oldest and outcome = 'skipped-overlap'
            and origin in ('schedule', 'catch-up'))
    union
    select o.key, o.tenant from pgsched._occurrences o
    where o.job = p_job and deferred_attempt is not null and (
        (select true from pgsched._occurrences w
         where (w.job, w.key, w.tenant) = (o.job, o.key, o.tenant) and state = 'waiting' and origin = 'schedule'
             and w.scheduled_at > o.scheduled_at limit 1)
        or (deferred_attempt > 1 and scheduled_at <= a_day_ago and coalesce(
            (select finished_at <= a_day_ago from pgsched.runs where occurrence_id = o.id and attempt = 1), true)));
end $$;
