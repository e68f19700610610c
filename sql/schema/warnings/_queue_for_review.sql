-- A client works out a schedule's next time with its own tzdata. This asks a worker to check it.
-- Locks: nothing more. The row appears when the client's transaction commits, however late.
create or replace function pgsched._queue_for_review() returns trigger language plpgsql as $$
begin
    if tg_level = 'ROW' then
        insert into pgsched._unreviewed_schedules values (new.job, array[new.id]);
    else
        insert into pgsched._unreviewed_schedules
        select job, array_agg(id) from stored
        where timing ? 'time_zone' and next_due_at is not null
            and not timing ? 'calendar'  -- the planner visits those at once
        group by job, id / pgsched._review_page();
    end if;
    return null;
end $$;
