-- Written by `make schema` from sql/schema/. Make changes there, not here.

create or replace function pgsched._clock_tolerance() returns interval language sql immutable
return interval '10 s';

create or replace view pgsched._job_workers as
select m.job, live.zone_rules, live.application
from (
    select distinct w.manifest, d.zone_rules, d.application
    from pgsched._workers w join pgsched._worker_details d on d.worker = w.id
    where w.seen_at + w.lease > statement_timestamp()) live
join pgsched._manifests m on m.manifest = live.manifest;

create or replace function pgsched._utc_text(moment timestamptz) returns text language sql stable
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"');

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

create or replace view pgsched._job_warnings as
select name as job,
    'The database''s clock was set back. Schedules are stopped until a worker has moved them back too.'
        as warning,
    true as fails_health
from pgsched._jobs j
where exists (select from pgsched._clock where read_at > statement_timestamp() + pgsched._clock_tolerance())
    or exists (select from pgsched._clock_correction where not repaired)
    or (select checkpoint > statement_timestamp() + pgsched._clock_tolerance() from pgsched._schedules
        where job = j.name and tenant_id is null and key is null limit 1)
union all
select name, format('The database''s clock was set back from %s to %s. Schedules have resumed.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), false
from pgsched._clock_correction, pgsched._jobs
where repaired and to_time > statement_timestamp() - interval '1 day'
union all
select name, format(
    'Instants up to %s ran early, while the database''s clock was ahead. Those that ran are not '
    'repeated, and their once_per periods stay done.', pgsched._utc_text(early.scheduled_at)), false
from pgsched._jobs j, lateral (
    select scheduled_at from pgsched.runs
    where job = j.name and scheduled_at > statement_timestamp() and started_at is not null
        and scheduled_at <= (select from_time + pgsched._clock_tolerance() from pgsched._clock_correction)
    order by scheduled_at desc limit 1) early
where exists (select from pgsched._clock_correction where from_time > statement_timestamp())
union all
select name, format('The database''s clock jumped ahead from %s to %s. If that is wrong, correct it.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), false
from (
    select * from pgsched._clock_leaps
    where witnessed and to_time between statement_timestamp() - interval '1 day' and statement_timestamp()
    order by to_time desc limit 1) leap,
    pgsched._jobs
union all
select job, format(
    'Its workers have different time zone rules (%s), and may disagree on when it is due. '
    'Install one version of tzdata for all of them.',
    string_agg(distinct zone_rules, ', ' order by zone_rules)), false
from pgsched._job_workers
where (select min(zone_rules) <> max(zone_rules) from pgsched._worker_details)
group by job having min(zone_rules) <> max(zone_rules)
union all
select distinct job, warning, false
from pgsched._name_clashes c
where warn_from <= statement_timestamp() and 2 = (
    select count(distinct application) from pgsched._job_workers w
    where w.job = c.job and w.application in (c.application, c.other_application));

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
