-- Some tricks keep this quick, whatever the statistics say:
-- * The planner takes a range with unknown ends to be narrow. So "between" stands for "=" where one
--   job may own most of a table, which is then not read again for every other job. On "forgotten",
--   it keeps the estimated cost too low for JIT, which would take far longer than the query.
-- * A limit that turns out to be null drops no row, and also lowers the estimated cost.
-- * What is the same for all jobs is read once, into a JSON object by job.
-- * "offset 0" keeps a value from being worked out again wherever it is used.
create or replace view pgsched.job_status as
with live as materialized (
    select manifest, count(*) as workers from pgsched._workers
    where seen_at + lease > statement_timestamp() group by manifest
), warnings as materialized (
    select jsonb_object_agg(job, to_jsonb(w)) as by_job from (
        select job, string_agg(warning, ' ' order by state, warning) as warning,
            bool_or(state = 'error') as error, bool_or(state = 'missed') as missed,
            bool_or(state = 'held') as held, bool_or(state = 'auto-paused') as auto_paused
        from (select * from pgsched._warnings limit (select null::bigint)) unlimited group by job) w
)
select j.current_name as job, j.definition ->> 'schedule' as schedule, j.enabled,
    (select count(*) from pgsched._occurrences
     where state = 'running' and job between j.name and j.name) as running,
    case when j.enabled then (
        select min(next_due_at) from pgsched._schedules where job = j.name) end as next_run_at,
    m.last_outcome, m.success_at as last_success_at, facts.overdue, facts.failing, facts.workers,
    facts.error, facts.paused, j.definition ->> 'in_words' as in_words, j.per_tenant,
    case
        when not j.enabled then 'disabled'
        when facts.error is not null or facts.warned -> 'error' = 'true' then 'error'
        when facts.failing > 0 then 'failing'
        when facts.overdue then 'overdue'
        when facts.warned -> 'missed' = 'true' then 'missed'
        when facts.warned -> 'held' = 'true' then 'held'
        when facts.paused then 'paused'
        when facts.workers = 0 then 'no worker'
        when facts.warned -> 'auto_paused' = 'true' then 'auto-paused'
        else 'healthy' end as state,
    facts.warned ->> 'warning' as warning,
    j.name as first_name
from pgsched._jobs j
left join lateral (
    select timing, paused, wake_at, next_due_at, following_at, owed_first, owed_second, error
    from pgsched._schedules where job = j.name and tenant_id is null and key is null limit 1) s on true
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
cross join lateral (select case when s.timing is null then j.paused else s.paused end as paused) pause
cross join lateral (
    select pause.paused,
        j.enabled and (
            -- The declared schedule has gone too long without a success.
            coalesce(not s.paused and s.timing is not null and statement_timestamp() >= case
                when limits.alert_after is null then owed.second else owed.first + limits.alert_after end, false)
            -- Any schedule, stored ones too, has instants that no worker has come to plan.
            or exists (
                select from pgsched._schedules late
                where late.job = j.name and late.next_due_at <= statement_timestamp()
                    and statement_timestamp() >= coalesce(
                        late.next_due_at + limits.alert_after, late.following_at,
                        late.next_due_at + limits.late_after))
            or coalesce(
                not s.paused and s.next_due_at is null
                    and s.wake_at + limits.late_after <= statement_timestamp(), false)
            -- A run that the next instant is measured from has been unfinished for too long.
            or (not pause.paused and exists (
                select from pgsched._from_end_lanes
                where job between j.name and j.name and overdue_at <= (select statement_timestamp())))
            -- One lane is still unfinished after alert_after, or keeps deferring.
            or (not pause.paused
                and (limits.alert_after is not null
                     or exists (select from pgsched._occurrences where deferred_attempt is not null))
                and pgsched._has_late_lanes(j.name, limits.alert_after))
        ) as overdue,
        (select count(*) from pgsched.failing where first_name between j.name and j.name) as failing,
        coalesce(s.error, (
            select format('Schedule "%s": %s', key, error) from pgsched._schedules
            where job = j.name and error is not null limit 1),
            (select error from pgsched._job_errors where job = j.name)) as error,
        (select coalesce(sum(workers), 0)::bigint from live
         where (select true from pgsched._manifests where manifest = live.manifest and job = j.name)) as workers,
        (select by_job -> j.name from warnings) as warned
    offset 0) facts
where j.forgotten between (select false) and (select false);

comment on view pgsched.job_status is 'A row for each job.';
comment on column pgsched.job_status.job is 'The job''s name.';
comment on column pgsched.job_status.schedule is 'The declared cron expression and zone, or interval.';
comment on column pgsched.job_status.enabled is 'False if the code or the environment disables it.';
comment on column pgsched.job_status.running is 'Runs under way.';
comment on column pgsched.job_status.next_run_at is 'The next instant of any of its schedules.';
comment on column pgsched.job_status.last_outcome is 'The outcome of its newest row in the history.';
comment on column pgsched.job_status.last_success_at is 'When a run last succeeded. Outlives retention.';
comment on column pgsched.job_status.overdue is 'Two instants in a row, or alert_after, have passed without a success; or one lane is unfinished after alert_after, or keeps deferring.';
comment on column pgsched.job_status.failing is 'Lanes (tenants, stored schedules, or the job itself) whose newest decided instant has failed.';
comment on column pgsched.job_status.workers is 'Live workers that declare it.';
comment on column pgsched.job_status.error is 'Why some of its work cannot be planned.';
comment on column pgsched.job_status.paused is 'Whether the job, or its declared schedule, is paused.';
comment on column pgsched.job_status.in_words is 'The declared schedule as a sentence.';
comment on column pgsched.job_status.per_tenant is 'Whether it fans out to the directory.';
comment on column pgsched.job_status.state is 'The first that holds of disabled, error, failing, overdue, missed, held, paused, no worker, auto-paused and healthy.';
comment on column pgsched.job_status.warning is 'What else a person should know, such as a one-off that did not run.';
comment on column pgsched.job_status.first_name is 'The job''s first name, which no rename changes.';
