-- Holds a transaction that was written ahead until its instant. Locks: nothing more.
-- Keeps true: nobody sees an instant planned or claimed before it has come.
select clock_timestamp() as now from pg_sleep_until($instant::timestamptz)
