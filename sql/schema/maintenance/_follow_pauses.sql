-- Does what pauses leave for the workers, a page at a time, and gives how much it changed.
create or replace function pgsched._follow_pauses(p_now timestamptz) returns integer language plpgsql as $$
begin
    return pgsched._end_pauses(coalesce(p_now, clock_timestamp())) + pgsched._align_with_jobs()
        + pgsched._unpark() + pgsched._pause_failing_lanes();
end $$;
