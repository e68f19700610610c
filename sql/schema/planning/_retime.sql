-- Keeps true: when a schedule is re-timed, paused or resumed, what was due until then is left
-- for the planner to settle under the old timing, and the checkpoint never goes back.
create or replace function pgsched._retime() returns trigger language plpgsql as $$
declare
    moment timestamptz := clock_timestamp();
    settled timestamptz := greatest(old.checkpoint, (old.earlier -> -1 ->> 'until')::timestamptz);
    earliest timestamptz;
    latest timestamptz;
    cut timestamptz;
    -- A paused one-off that may have fallen due in its tenant's zone, which only the planner can read.
    may_be_missed boolean := old.paused_due_at > moment and old.timing ? 'wall_at';
begin
    if new.paused and not old.paused and new.follows_job and old.follows_job then
        -- The pause of its job may be reaching it late.
        moment := coalesce((select toggled_at from pgsched._jobs where name = old.job and paused), moment);
    end if;
    if may_be_missed then
        may_be_missed := (pgsched._one_off_range(old.timing)).earliest <= moment;
    end if;
    if new.timing is distinct from old.timing then
        select * into earliest, latest from pgsched._one_off_range(new.timing);
    else
        new.next_due_at := null;
        new.following_at := null;
    end if;
    if latest <= settled then
        raise exception 'Job "%", schedule "%": at=% would never fire, as this schedule has dealt with everything up to %. Give a later instant, or use trigger.',
            old.job, old.key, coalesce(new.timing ->> 'wall_at', latest::text), settled using errcode = 'PS004', column = 'at';
    end if;
    cut := greatest(settled, least(moment, latest - interval '1 microsecond'));
    if old.earlier is not null or old.wake_at <= moment or old.next_due_at <= moment or may_be_missed
        or (old.error is not null and old.wake_at is not null)
        -- In a tenant's zone it may have passed. The planner looks for it when it finds a replaced timing.
        or (new.timing ? 'wall_at' and earliest <= cut)
    then
        new.earlier := coalesce(old.earlier, '[]') || (
            jsonb_build_object('timing', case when not old.paused then old.timing::text end, 'until', cut)
            || case when may_be_missed then jsonb_build_object('paused_timing', old.timing::text) else '{}' end);
    else
        new.checkpoint := cut;
    end if;
    if new.paused or new.timing is null then
        new.next_due_at := null;
        new.following_at := null;
    end if;
    new.wake_at := case
        when new.earlier is not null then least(old.wake_at, moment)
        when not new.paused and new.timing is not null then pgsched._first_visit(new.timing, new.next_due_at, moment) end;
    if new.paused <> old.paused then
        new.owed_first := null;
        new.owed_second := null;
    end if;
    new.error := null;
    return new;
end $$;
