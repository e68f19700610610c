-- The alerts that have a message to send now. An alert waits for the earlier ones of its job and
-- kind, so that an old "resolved" never follows a new "opened". "ended_by" is what ended an
-- alert without a repair, if anything did. Locks: nothing.
select *, pgsched._current_name(job) as current_name, (
    select case
        when j.forgotten then 'forgotten'
        when not j.enabled then 'disabled'
        when j.paused and a.kind in ('overdue', 'no-worker') then 'paused'
        when a.kind in ('failing', 'missed') and exists (
            select from pgsched.audit
            where job = any (pgsched._all_names(a.job)) and action = 'dismiss' and details -> 'count' > '0'
                and at between a.noticed_at and a.resolved_at) then 'dismissed' end
    from pgsched._jobs j where j.name = a.job and a.resolved_at is not null) as ended_by
from (
    select distinct on (job, kind) * from pgsched._alerts
    where messages_sent < num_nonnulls(opened_at, resolved_at)
    order by job, kind, id) a
-- No backoff is as long as an hour: the clock has been set back.
where retry_at is null or retry_at not between clock_timestamp() and clock_timestamp() + interval '1 hour'
order by coalesce(retry_at, case messages_sent when 0 then opened_at else resolved_at end), id
limit $most::integer
