-- Keeps true: a failing lane knows how many of its instants have failed in a row, and asks to be
-- paused when that reaches its job's pause_after_failures. A success deletes the row.
create or replace function pgsched._count_failures() returns trigger language plpgsql as $$
begin
    if tg_op = 'UPDATE' then
        new.in_a_row := old.in_a_row + (new.scheduled_at is distinct from old.scheduled_at)::integer;
    end if;
    if new.in_a_row >= (
        select (definition #>> '{policy,pause_after_failures}')::integer from pgsched._jobs where name = new.job)
    then
        new.must_pause := true;
        perform pg_notify('pgsched', 'stop');
    end if;
    return new;
end $$;
