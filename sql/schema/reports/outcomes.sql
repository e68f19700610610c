-- A lane is unfinished while it has an occurrence for the instant. Otherwise its history decides.
-- The two are grouped, not joined, so that no stale estimate can make this quadratic.
create or replace view pgsched.outcomes as
select current_name as job, schedule_key, tenant_id, scheduled_at,
    case when bool_or(run_id is null) then 'unfinished' else min(outcome) end as outcome,
    case when not bool_or(run_id is null) then min(run_id) end as run_id,
    job as first_name
from (
    select job, current_name, schedule_key, tenant_id, scheduled_at, outcome, run_id from pgsched._recorded_outcomes
    where case when tenant_id is null and outcome = 'missed'
               then not pgsched._gap_was_filled(job, schedule_key, scheduled_at) else true end
    union all
    select job, named.current_name, schedule_key, tenant_id, scheduled_at, null, null
    from pgsched._unfinished u left join pgsched._jobs named on named.name = u.job) lanes
group by job, current_name, scheduled_at, tenant_id, schedule_key;

comment on view pgsched.outcomes is 'How each lane did at each instant. Filter by job and scheduled_at.';
comment on column pgsched.outcomes.job is 'The job''s name.';
comment on column pgsched.outcomes.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.outcomes.tenant_id is 'The tenant, if any.';
comment on column pgsched.outcomes.scheduled_at is 'The instant.';
comment on column pgsched.outcomes.outcome is 'unfinished, succeeded, failed, skipped, cancelled or missed.';
comment on column pgsched.outcomes.run_id is 'The row of runs that gives the outcome. Null while it is unfinished.';
comment on column pgsched.outcomes.first_name is 'The job''s first name, which no rename changes.';
