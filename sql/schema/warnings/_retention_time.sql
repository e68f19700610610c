-- The time by which retention judges age. For a week it leaves out each leap of the clock, so a
-- clock that is wrongly a year ahead does not delete the history. Locks: nothing.
create or replace function pgsched._retention_time() returns timestamptz language sql stable as $$
    -- A leap that no worker has recorded yet is left out too.
    select case when statement_timestamp() > read_at + pgsched._shortest_leap() then read_at
                else statement_timestamp() end - make_interval(secs => (
        select coalesce(sum(extract(epoch from to_time - from_time)), 0) from pgsched._clock_leaps
        where to_time > read_at - interval '7 days'))
    from pgsched._clock
$$;
