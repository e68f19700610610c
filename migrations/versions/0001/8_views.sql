create view pgsched.workers as
select id, host, pid, version, started_at, seen_at, lease, concurrency,
    seen_at + lease > statement_timestamp() as alive
from pgsched._workers;

create view pgsched.occurrences as
select id, job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    state, attempt, worker, started_at,
    (select value from pgsched._progress p where occurrence_id = o.id order by p.id desc limit 1) as progress,
    origin, run_at, args, request_id
from pgsched._occurrences o;

create view pgsched.schedules as
select job, key, timing ->> 'cron' as cron,
    -- Compared as JSON, so that a value that no interval can hold cannot break the view.
    case when timing -> 'every' between '0' and '1e12'
         then (timing -> 'every')::float8 * interval '1 second' end as every,
    coalesce(timing ->> 'time_zone', 'UTC') as time_zone, tenant_id, args, paused, checkpoint,
    case when (select enabled from pgsched._jobs where name = job) then next_due_at end as next_due_at,
    error, (timing ->> 'at')::timestamptz as at, timing
from pgsched._schedules
where timing is not null;

create view pgsched.paused_tenants as
select job, nullif(key, '') as schedule_key, tenant as tenant_id, paused_at, resumed_at
from pgsched._paused_tenants;

create view pgsched.failing as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, run_id
from pgsched._failing;

create view pgsched.instants as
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

-- "between" stands for "=" where one job may own most of a table. The planner takes a range to be
-- narrow, and so does not read the whole table again for every other job.
create view pgsched.job_status as
select j.name as job, j.definition ->> 'schedule' as schedule, j.enabled,
    (select count(*) from pgsched._occurrences
     where state = 'running' and job between j.name and j.name) as running,
    case when j.enabled then (
        select min(next_due_at) from pgsched._schedules where job = j.name) end as next_run_at,
    m.last_outcome, m.success_at as last_success_at,
    j.enabled and (
        coalesce(not s.paused and s.timing is not null and statement_timestamp() >= case
            when limits.alert_after is null then owed.second else owed.first + limits.alert_after end, false)
        -- Any schedule, stored ones too, whose instants no worker has come to plan.
        or exists (
            select from pgsched._schedules late
            where late.job = j.name and late.next_due_at <= statement_timestamp()
                and statement_timestamp() >= coalesce(
                    late.next_due_at + limits.alert_after, late.following_at,
                    late.next_due_at + limits.late_after))
        or coalesce(
            not s.paused and s.next_due_at is null
                and s.wake_at + limits.late_after <= statement_timestamp(), false)
    ) as overdue,
    (select count(*) from pgsched._failing where job between j.name and j.name) as failing,
    (select count(*) from pgsched._workers w
     where seen_at + lease > statement_timestamp() and (
        select true from pgsched._manifests where manifest = w.manifest and job = j.name)) as workers,
    coalesce(s.error, (
        select format('Schedule "%s": %s', key, error) from pgsched._schedules
        where job = j.name and error is not null limit 1)) as error,
    case when s.timing is null then j.paused else s.paused end as paused,
    j.definition ->> 'in_words' as in_words,
    j.per_tenant
from pgsched._jobs j
left join lateral (
    select * from pgsched._schedules where job = j.name and tenant_id is null and key is null limit 1) s on true
cross join lateral (
    select (array_agg(last_outcome order by last_at desc))[1] as last_outcome,
        max(success_at) as success_at, max(satisfied_at) as satisfied_at
    from pgsched._marks where job between j.name and j.name) m
cross join lateral (
    select make_interval(secs => (j.definition #>> '{policy,alert_after}')::float8) as alert_after,
        make_interval(secs => (j.definition #>> '{policy,late_after}')::float8) as late_after) limits
cross join lateral (
    select case when open then s.owed_first else s.next_due_at end as first,
        case when open then coalesce(s.owed_second, s.next_due_at) else s.following_at end as second
    from (select s.owed_first > coalesce(m.satisfied_at, '-infinity') as open) debt) owed
where not j.forgotten;
