-- Keeps true: _marks and _failing follow the history, whichever statement wrote it.
-- Locks: the _failing rows of the lanes written, except from a user's transaction.
create function pgsched._follow_runs() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    any_failed boolean;
    any_failing boolean;
begin
    with by_job as (
        select job, max(finished_at) as last_at,
            (array_agg(outcome order by id desc))[1] as last_outcome,
            max(finished_at) filter (where outcome = 'succeeded') as success_at,
            max(finished_at) filter (where outcome in ('succeeded', 'skipped-done')) as satisfied_at,
            bool_or(outcome = 'failed') as failed
        from written group by job
    ), marked as (
        insert into pgsched._marks
        select job, last_at, last_outcome, success_at, satisfied_at from by_job
    )
    select bool_or(failed), bool_or((select true from pgsched._failing f where f.job = j.job limit 1))
    into any_failed, any_failing from by_job j;

    if any_failed then
        insert into pgsched._failing
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), max(id) from written
        -- A mistyped tenant in a manual run is no lane that could ever recover.
        where outcome = 'failed' and (error_code, origin) is distinct from ('INVALID_TENANT', 'manual')
        group by 1, 2, 3 order by 1, 2, 3
        on conflict (job, key, tenant) do update set run_id = excluded.run_id;
    end if;
    if any_failed or any_failing then
        delete from pgsched._failing where ctid = any (array(
            select f.ctid from written w, lateral (
                select ctid from pgsched._failing
                where job = w.job and key = coalesce(w.schedule_key, '')
                    and tenant = coalesce(w.tenant_id, '') and run_id < w.id
                for update skip locked) f
            where w.outcome in ('succeeded', 'skipped-done') and not w.in_transaction));
    end if;
    return null;
end $$;

create trigger follow_runs after insert on pgsched.runs referencing new table as written
for each statement execute function pgsched._follow_runs();

-- Keeps true: when a schedule is re-timed, paused or resumed, what was due until then is left
-- for the planner to settle under the old timing, and the checkpoint never goes back.
create function pgsched._retime() returns trigger language plpgsql as $$
declare
    moment timestamptz := clock_timestamp();
    settled timestamptz := greatest(old.checkpoint, (old.earlier -> -1 ->> 'until')::timestamptz);
    once timestamptz;
    cut timestamptz;
begin
    if new.timing is distinct from old.timing then
        once := (new.timing ->> 'at')::timestamptz;
    else
        new.next_due_at := null;
        new.following_at := null;
    end if;
    if once <= settled then
        raise exception 'Job "%", schedule "%": at=% would never fire, as this schedule has dealt with everything up to %. Give a later instant, or use trigger.',
            old.job, old.key, once, settled using errcode = 'PS004', column = 'at';
    end if;
    cut := greatest(settled, least(moment, once - interval '1 microsecond'));
    if old.earlier is not null or old.wake_at <= moment or old.next_due_at <= moment
        or (old.error is not null and old.wake_at is not null)
    then
        new.earlier := coalesce(old.earlier, '[]') || jsonb_build_object(
            'timing', case when not old.paused then old.timing::text end, 'until', cut);
    else
        new.checkpoint := cut;
    end if;
    if new.paused or new.timing is null then
        new.next_due_at := null;
        new.following_at := null;
    end if;
    new.wake_at := case
        when new.earlier is not null then least(old.wake_at, moment)
        when not new.paused and new.timing is not null then coalesce(new.next_due_at, moment) end;
    if new.paused <> old.paused then
        new.owed_first := null;
        new.owed_second := null;
    end if;
    new.error := null;
    return new;
end $$;

create trigger retime before update of timing, paused on pgsched._schedules for each row
when (new.timing is distinct from old.timing or new.paused <> old.paused)
execute function pgsched._retime();
