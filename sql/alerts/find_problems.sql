-- A row for each job and kind of alert that applies to it. The columns are the fields of Problem.
-- Private relations have a job's first name, and the result has its current one. Locks: nothing.
with status as materialized (
    select job, first_name as name, state, failing, overdue, workers, paused, error, last_success_at
    from pgsched.job_status where enabled
), failing as materialized (
    select s.job, s.name, s.failing as lanes, span.*, one.*, s.last_success_at
    from status s,
    lateral (select min(scheduled_at) as first_at, max(scheduled_at) as last_at, min(run_id) as run_id
             from pgsched.failing where first_name = s.name) span
    left join lateral (
        select schedule_key as key, tenant_id, concat_ws(': ', error_code, error) as message
        from pgsched.runs where id = span.run_id) one on true
    where s.failing > 0
), warnings as materialized (
    select job, state, min(warning) as warning from pgsched._warnings
    where state in ('error', 'missed') group by job, state
), unrun as materialized (
    select job, key, tenant, scheduled_at as first_at, scheduled_at as last_at, run_id from pgsched._reported_one_offs
    union
    select job, key, tenant, first_at, last_at, run_id from pgsched._reported_gaps
), missed as (
    -- Of each job, the first of these that it has.
    select distinct on (job) * from (
        select u.job, 1 as rank, lanes, first_at, last_at, example[1] as key, example[2] as tenant,
            (select error from pgsched.runs where id = example[3]::bigint) as message, null as period
        from (
            select job, count(distinct (key, tenant)) as lanes, min(first_at) as first_at, max(last_at) as last_at,
                min(array[key, tenant, run_id::text]) as example
            from unrun group by job) u
        union all
        select job, 2, lanes, null, null, example[2], example[3], 'The period is ' || example[1] || '.', example[1]
        from (
            select job, count(distinct (key, tenant)) as lanes, min(array[period, key, tenant]) as example
            from pgsched._unrun_periods where late group by job) p
        union all
        select job, 3, null, null, null, null, null, warning, null from warnings where state = 'missed') each_cause
    order by job, rank
)
select job, 'failing' as kind, lanes, first_at, last_at, key, tenant_id, message, null as period,
    null::timestamptz as last_success_at,
    exists (select from pgsched._unfinished
            where job = f.name and scheduled_at = f.last_at and attempt <= 1) as is_growing,
    false as is_explained
from failing f
union all
select s.job, 'missed', lanes, first_at, last_at, nullif(key, ''), nullif(tenant, ''), message, period, null, false, false
from missed m join status s on s.name = m.job
union all
-- A job that only fails, or has no worker, is overdue too. That needs no second alert.
select s.job, 'overdue', late.lanes, null, null, nullif(late.example[1], ''), nullif(late.example[2], ''),
    case when late.lanes is not null then 'It is still unfinished.' end, null, s.last_success_at, false,
    s.workers = 0 or (f.job is not null and (s.last_success_at >= f.first_at) is not true)
from (select * from status where overdue) s left join failing f using (job)
left join lateral (
    select count(distinct (key, tenant)) as lanes, min(array[key, tenant]) as example
    from pgsched._late_lanes(s.name, (
        select make_interval(secs => (definition #>> '{policy,alert_after}')::float8) from pgsched._jobs
        where name = s.name))
    having count(*) > 0) late on true
union all
select job, 'no-worker', null, null, null, null, null, null, null, null, false, false
from status where workers = 0 and not paused
union all
select s.job, 'schedule-error', wrong.lanes, null, null, wrong.key, wrong.tenant_id,
    coalesce(wrong.error, s.error, (select warning from warnings where job = s.name and state = 'error')),
    null, null, false, false
from status s left join lateral (
    select count(*) over () as lanes, key, tenant_id, error from pgsched._schedules
    where job = s.name and error is not null order by id limit 1) wrong on true
where s.state = 'error'
union all
select s.job, 'auto-paused', lanes, null, null, example[1], example[2], example[3], null, null, false, false
from (
    select job, count(*) as lanes, min(array[schedule_key, tenant_id, reason]) as example
    from pgsched._auto_paused group by job) p
join status s on s.name = p.job
