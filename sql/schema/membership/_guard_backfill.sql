-- A worker of schema 1 does not know of pages. Its backfill of an instant that is half planned
-- would make the remaining lanes a second time, so it is refused. That worker tries again.
create or replace function pgsched._guard_backfill() returns trigger language plpgsql as $$
begin
    if exists (select from pgsched._pages where job = new.job and turn = 0
               and scheduled_at >= new.since and scheduled_at < new.until)
    then
        raise exception 'An instant of this period is still being planned. The backfill waits for that';
    end if;
    return new;
end $$;
