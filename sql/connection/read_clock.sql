-- Locks: nothing.
select clock_timestamp() as now
