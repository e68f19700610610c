-- Written by `make schema` from sql/schema/. Make changes there, not here.

create or replace view pgsched._recorded_outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case run_id
        when succeeded then 'succeeded' when failed then 'failed'
        when cancelled then 'cancelled' when missed then 'missed'
        else 'skipped' end as outcome,
    run_id,
    coalesce(succeeded, failed, skipped) is not null as decided
from (
    select *, case
        when failed > coalesce(greatest(succeeded, skipped), 0) then failed
        else coalesce(succeeded, skipped, newest) end as run_id
    from (
        -- The id of the last run of each kind.
        select job, schedule_key, tenant_id, scheduled_at, max(id) as newest,
            max(id) filter (where outcome = 'succeeded') as succeeded,
            max(id) filter (where outcome = 'failed') as failed,
            max(id) filter (where outcome = 'skipped-done') as skipped,
            max(id) filter (where outcome = 'cancelled') as cancelled,
            max(id) filter (where outcome = 'missed') as missed
        from pgsched.runs
        group by job, scheduled_at, tenant_id, schedule_key) last_runs) chosen;

create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state
from pgsched._occurrences
where state = 'pending' or state = 'running' or state = 'waiting';

create or replace view pgsched.outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when bool_or(run_id is null) then 'unfinished' else min(outcome) end as outcome,
    case when not bool_or(run_id is null) then min(run_id) end as run_id
from (
    select job, schedule_key, tenant_id, scheduled_at, outcome, run_id from pgsched._recorded_outcomes
    union all
    select job, schedule_key, tenant_id, scheduled_at, null, null from pgsched._unfinished) lanes
group by job, scheduled_at, tenant_id, schedule_key;
comment on view pgsched.outcomes is 'How each lane did at each instant. Filter by job and scheduled_at.';
comment on column pgsched.outcomes.job is 'The job''s name.';
comment on column pgsched.outcomes.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.outcomes.tenant_id is 'The tenant, if any.';
comment on column pgsched.outcomes.scheduled_at is 'The instant.';
comment on column pgsched.outcomes.outcome is 'unfinished, succeeded, failed, skipped, cancelled or missed.';
comment on column pgsched.outcomes.run_id is 'The row of runs that gives the outcome. Null while it is unfinished.';

create or replace view pgsched.instants as
select job, scheduled_at,
    count(*) filter (where outcome = 'succeeded') as succeeded,
    count(*) filter (where outcome = 'failed') as failed,
    count(*) filter (where outcome in ('skipped', 'missed', 'cancelled')) as skipped,
    count(*) filter (where outcome = 'unfinished') as unfinished
from pgsched.outcomes
group by job, scheduled_at;
comment on view pgsched.instants is 'Each instant''s lanes, counted by their outcome. Filter by job and scheduled_at.';
comment on column pgsched.instants.job is 'The job''s name.';
comment on column pgsched.instants.scheduled_at is 'The instant.';
comment on column pgsched.instants.succeeded is 'Lanes that succeeded.';
comment on column pgsched.instants.failed is 'Lanes that failed, and have not been repaired.';
comment on column pgsched.instants.skipped is 'Lanes that were skipped, missed or cancelled.';
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting or running.';
