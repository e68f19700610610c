-- Locks: nothing.
select paused from pgsched._jobs where name = (select pgsched._first_name($job::text))
