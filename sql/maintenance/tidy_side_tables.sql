-- Folds each job's marks into one, and deletes requests, pauses and changes past their job's
-- retention, and removed schedules that owe nothing. Also deletes abandoned questions, the notes
-- of unserved lanes that even a yearly job would have used by now, and the lanes of schedules that
-- are no longer measured from the end.
-- Run under lock_housekeeping. Locks: the rows it deletes; never waits.
-- Keeps true: job_status reads the same before and after.
with cutoffs as not materialized (
    select name, coalesce($now::timestamptz, (select pgsched._retention_time())) - make_interval(
        secs => (definition #>> '{policy,retention}')::float8) as cutoff
    from pgsched._jobs
), folded as (
    delete from pgsched._marks
    where job = any (array(select job from pgsched._marks group by job having count(*) > 1))
    returning *
), requests as (
    delete from pgsched._requests where ctid = any (array(
        select ctid from pgsched._requests r
        where done_at < (select max(cutoff) from cutoffs)
            and done_at < (select cutoff from cutoffs where name = r.job)
            and (select true from pgsched._occurrences where request_id = r.id limit 1) is null
            and (select true from pgsched._waits where request_id = r.id limit 1) is null
        limit 20000 for update skip locked))
), pauses as (
    delete from pgsched._paused_tenants where ctid = any (array(
        select ctid from pgsched._paused_tenants p
        where resumed_at < (select cutoff from cutoffs where name = p.job) and not exists (
            select from pgsched._schedules
            where job = p.job and tenant_id is null and next_due_at <= p.resumed_at)
        for update skip locked))
), removed as (
    delete from pgsched._schedules where ctid = any (array(
        select ctid from pgsched._schedules where removed is not null and wake_at is null
        limit 20000 for update skip locked))
), unserved as (
    delete from pgsched._unserved where ctid = any (array(
        select ctid from pgsched._unserved u
        where scheduled_at < coalesce($now::timestamptz, statement_timestamp()) - interval '400 days'
        limit 20000 for update skip locked))
), from_end as (
    delete from pgsched._from_end_lanes where ctid = any (array(
        select ctid from pgsched._from_end_lanes l
        where (select timing ? 'measured_from' from pgsched._schedules where id = l.schedule_id) is not true
            and ended_at is not null
        limit 20000 for update skip locked))
), rate_starts as (
    delete from pgsched._rate_starts where ctid = any (array(
        select ctid from pgsched._rate_starts s
        where at < statement_timestamp() - coalesce(
            (select max(per) from pgsched._rate_rules where name = s.name), interval '0')
        limit 20000 for update skip locked))
), tenant_locks as (
    delete from pgsched._tenant_locks where ctid = any (array(
        select ctid from pgsched._tenant_locks limit 20000 for update skip locked))
), questions as (
    delete from pgsched._questions where ctid = any (array(
        select ctid from pgsched._questions where asked_at < statement_timestamp() - interval '10 minutes'
        for update skip locked))
), changes as (
    -- The newest of each kind stays: it may still explain the present.
    delete from pgsched._changes where ctid = any (array(
        select ctid from (
            select ctid, job, lead(at) over (
                partition by job, key, tenant_id, kind = 'defined' order by at) as replaced_at
            from pgsched._changes) c
        where replaced_at is not null and replaced_at < (select cutoff from cutoffs where name = c.job)))
)
insert into pgsched._marks
select job, max(last_at), (array_agg(last_outcome order by last_at desc))[1], max(success_at),
    max(satisfied_at)
from folded group by job
