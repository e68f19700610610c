-- "between" stands for "=" where one job may own most of a table. The planner takes a range to be
-- narrow, and so does not read the whole table again for every other job.
create or replace view pgsched.job_status as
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

comment on view pgsched.job_status is 'A row for each job.';
comment on column pgsched.job_status.job is 'The job''s name.';
comment on column pgsched.job_status.schedule is 'The declared cron expression and zone, or interval.';
comment on column pgsched.job_status.enabled is 'False if the code or the environment disables it.';
comment on column pgsched.job_status.running is 'Runs under way.';
comment on column pgsched.job_status.next_run_at is 'The next instant of any of its schedules.';
comment on column pgsched.job_status.last_outcome is 'The outcome of its newest row in the history.';
comment on column pgsched.job_status.last_success_at is 'When a run last succeeded. Outlives retention.';
comment on column pgsched.job_status.overdue is 'Two instants in a row, or alert_after, have passed without a success.';
comment on column pgsched.job_status.failing is 'Lanes (tenants, stored schedules, or the job itself) whose last run failed.';
comment on column pgsched.job_status.workers is 'Live workers that declare it.';
comment on column pgsched.job_status.error is 'Why one of its schedules cannot be planned.';
comment on column pgsched.job_status.paused is 'Whether the job, or its declared schedule, is paused.';
comment on column pgsched.job_status.in_words is 'The declared schedule as a sentence.';
comment on column pgsched.job_status.per_tenant is 'Whether it fans out to the directory.';
