-- Keeps true: paused_due_at is the instant of a paused one-off that has not been dealt with. One that
-- has passed gets its missed row before the schedule is resumed, edited or removed.
create or replace function pgsched._watch_one_off() returns trigger language plpgsql as $$
declare
    once timestamptz := (new.timing ->> 'at')::timestamptz;
begin
    if tg_op = 'UPDATE' and (new.timing, new.paused) is not distinct from (old.timing, old.paused) then
        return new;
    elsif tg_op = 'UPDATE' and old.paused_due_at <= clock_timestamp() then
        perform pgsched._miss_one_off(old.id);
    end if;
    new.paused_due_at := case
        when new.paused and once > greatest(new.checkpoint, (new.earlier -> -1 ->> 'until')::timestamptz)
        then once end;
    return new;
end $$;
