-- What is wrong around a job, apart from its runs. A job may have several rows, and mostly has none.
-- "state" is as in _warnings.
-- What is said of every job comes from one row, and the planner is told so. Otherwise it expects
-- hundreds for each job, and with many jobs compiles job_status.
create or replace view pgsched._job_warnings as
select name as job,
    'The database''s clock was set back. Schedules are stopped until a worker has moved them back too.'
        as warning,
    'error' as state
from pgsched._jobs j
where exists (select from pgsched._clock where read_at > statement_timestamp() + pgsched._clock_tolerance())
    or exists (select from pgsched._clock_correction where not repaired)
    or (select checkpoint > statement_timestamp() + pgsched._clock_tolerance() from pgsched._schedules
        where job = j.name and tenant_id is null and key is null limit 1)
union all
select name, format('The database''s clock was set back from %s to %s. Schedules have resumed.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), null
from (select * from pgsched._clock_correction limit 1) correction, pgsched._jobs
where repaired and to_time > statement_timestamp() - interval '1 day'
union all
select name, format(
    'Instants up to %s ran early, while the database''s clock was ahead. Those that ran are not '
    'repeated, and their once_per periods stay done.', pgsched._utc_text(early.scheduled_at)), null
from pgsched._jobs j, lateral (
    select scheduled_at from unnest(pgsched._all_names(j.name)) each_name, lateral (
        select scheduled_at from pgsched.runs
        where job = each_name and scheduled_at > statement_timestamp() and started_at is not null
        order by scheduled_at desc limit 1) newest
    order by scheduled_at desc limit 1) early
where exists (select from pgsched._clock_correction)
union all
select name, format('The database''s clock jumped ahead from %s to %s. If that is wrong, correct it.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), null
from (
    select * from pgsched._clock_leaps
    where witnessed and to_time between statement_timestamp() - interval '1 day' and statement_timestamp()
    order by to_time desc limit 1) leap,
    pgsched._jobs
union all
select job, format(
    'Its workers have different time zone rules (%s), and may disagree on when it is due. '
    'Install one version of tzdata for all of them.',
    string_agg(distinct zone_rules, ', ' order by zone_rules)), null
from pgsched._job_workers
where (select min(zone_rules) <> max(zone_rules) from pgsched._worker_details)
group by job having min(zone_rules) <> max(zone_rules)
union all
select job, format('Runs have ended that cannot be recorded, and so count as running. %s', min(error)), 'error'
from pgsched._refused_endings r
where (select seen_at + lease > statement_timestamp() from pgsched._workers where id = r.worker)
group by job
union all
select name, problems, 'stuck'
from (select string_agg(problem, ' ' order by problem) as problems from pgsched._archives) archives, pgsched._jobs
where problems is not null
union all
select name, format('The erasure of a tenant, request %s, has stood still for over a day. %s', oldest.request_id,
    coalesce((select error from pgsched._requests where id = oldest.request_id), 'Start a worker of this version.')),
    'stuck'
from (
    select request_id from pgsched._erasures where step_began_at < statement_timestamp() - interval '1 day'
    order by request_id limit 1) oldest,
    pgsched._jobs
union all
select distinct job, unnest(warnings), null from pgsched._job_workers where warnings <> '{}'
union all
select distinct job, warning, null
from pgsched._name_clashes c
where warn_from <= statement_timestamp() and 2 = (
    select count(distinct application) from pgsched._job_workers w
    where w.job = c.job and w.application in (c.application, c.other_application));
