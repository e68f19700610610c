-- Sleeps until a moment, and gives the clock. Gives null as soon as anyone waits for a lock of this
-- transaction, which should then give way: what they ask was asked before the moment.
create or replace function pgsched._await(moment timestamptz) returns timestamptz language plpgsql as $$
begin
    loop
        perform pg_sleep_until(least(moment, clock_timestamp() + interval '20 ms'));
        if exists (select from pg_locks where case
                   when not granted then pg_backend_pid() = any (pg_blocking_pids(pid)) end) then
            return null;
        elsif clock_timestamp() >= moment then
            return clock_timestamp();
        end if;
    end loop;
end $$;
