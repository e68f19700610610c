-- Keeps true: paused_due_at is the instant of a paused one-off that has not been dealt with. One that
-- has passed gets its missed row before the schedule is resumed, edited or removed.
create or replace function pgsched._watch_one_off() returns trigger language plpgsql as $$
declare
    once timestamptz := (pgsched._one_off_range(new.timing)).latest;
begin
    if tg_op = 'UPDATE' and (new.timing, new.paused) is not distinct from (old.timing, old.paused) then
        return new;
    elsif tg_op = 'UPDATE' and old.paused_due_at <= clock_timestamp() then
        perform pgsched._miss_one_off(old.id);
    end if;
    if tg_op = 'UPDATE' and new.timing ? 'wall_at' and new.timing = old.timing then
        once := coalesce(old.next_due_at, once);  -- the planner has read the tenants' zones
    end if;
    new.paused_due_at := case
        when new.paused and once > greatest(new.checkpoint, (new.earlier -> -1 ->> 'until')::timestamptz)
        then once end;
    return new;
end $$;
