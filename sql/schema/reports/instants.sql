create or replace view pgsched.instants as
select job, scheduled_at,
    count(*) filter (where word = 'succeeded') as succeeded,
    count(*) filter (where word = 'failed') as failed,
    count(*) filter (where word = 'skipped') as skipped,
    count(*) filter (where word = 'unfinished') as unfinished
from (
    select job, scheduled_at, case
        when bool_or(id is null) then 'unfinished'
        when max(id) = max(id) filter (where outcome = 'failed') then 'failed'
        when bool_or(outcome = 'succeeded') then 'succeeded'
        else 'skipped' end as word
    from (
        select job, scheduled_at, tenant_id, schedule_key, id, outcome from pgsched.runs
        union all
        select job, scheduled_at, tenant_id, schedule_key, null, null from pgsched.occurrences) words
    group by job, scheduled_at, tenant_id, schedule_key) lanes
group by job, scheduled_at;

comment on view pgsched.instants is 'Each instant''s lanes, counted by their last word. Filter by job and scheduled_at.';
comment on column pgsched.instants.job is 'The job''s name.';
comment on column pgsched.instants.scheduled_at is 'The instant.';
comment on column pgsched.instants.succeeded is 'Lanes that succeeded.';
comment on column pgsched.instants.failed is 'Lanes whose last run failed.';
comment on column pgsched.instants.skipped is 'Lanes that were skipped, missed or cancelled.';
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting or running.';
