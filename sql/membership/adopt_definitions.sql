-- Puts in force, for each job, the definition first seen most recently among those that workers
-- hold. Run under lock_definitions. Gives how many had to be left for later.
-- Locks: the jobs and declared schedules that change; never waits.
-- Keeps true: a job and its declared schedule change together. The retime trigger keeps what was
-- due under the old timing.
with winners as (
    select distinct on (job) job, digest from pgsched._manifests m
    where manifest = any (array(select distinct manifest from pgsched._workers))
    order by job, (select first_seen_at from pgsched._definitions d
                   where d.job = m.job and d.digest = m.digest) desc, digest
), changed as materialized (
    select w.*, (select definition from pgsched._definitions d
                 where d.job = w.job and d.digest = w.digest) as definition
    from winners w where digest is distinct from (select digest from pgsched._jobs where name = w.job)
), locked as materialized (
    select *, nullif(definition -> 'timing', 'null') as timing,
        (definition #> '{policy,enabled}')::boolean as enabled
    from changed c
    where (select name from pgsched._jobs where name = c.job) is not distinct from
          (select name from pgsched._jobs where name = c.job for update skip locked)
        and (select id from pgsched._schedules where job = c.job and tenant_id is null and key is null)
            is not distinct from
            (select id from pgsched._schedules where job = c.job and tenant_id is null and key is null
             for update skip locked)
), jobs as (
    insert into pgsched._jobs as j (name, digest, definition, disabled_from)
    select job, digest, definition, case when not enabled then statement_timestamp() end from locked
    on conflict (name) do update
    set digest = excluded.digest, definition = excluded.definition, forgotten = false,
        disabled_from = case when j.enabled or j.digest = ''
            then coalesce(excluded.disabled_from, j.disabled_from) else j.disabled_from end,
        disabled_until = case when excluded.disabled_from is not null then null
            when j.enabled then j.disabled_until else statement_timestamp() end
), schedules as (
    insert into pgsched._schedules as s (job, timing, paused, checkpoint, wake_at, fans_out)
    select job, timing, coalesce((select paused from pgsched._jobs where name = job), false),
        statement_timestamp(), statement_timestamp(), false
    from locked
    on conflict (job, tenant_id, key, removed) do update
    set timing = excluded.timing, next_due_at = null, following_at = null
    -- _pass_timings_on gives a follower its upstream's timing.
    where s.timing is distinct from excluded.timing
        and s.job not in (select job from locked where timing is null and definition #>> '{policy,after}' is not null)
), refused as (
    -- The new definition may allow a stored schedule that the old one did not.
    update pgsched._schedules set wake_at = statement_timestamp() where ctid = any (array(
        select s.ctid from locked l, lateral (
            select ctid from pgsched._schedules
            where job = l.job and error is not null and key is not null and wake_at is null
            for update skip locked) s))
), changes as (
    insert into pgsched._changes (job, kind, digest) select job, 'defined', digest from locked
), unused as (
    delete from pgsched._manifests where ctid = any (array(
        select ctid from pgsched._manifests
        where manifest <> all (array(select distinct manifest from pgsched._workers))
        for update skip locked))
)
select (select count(*) from changed) - (select count(*) from locked) as postponed,
    (select pg_notify('pgsched', 'plan') from locked limit 1) is null as unchanged
