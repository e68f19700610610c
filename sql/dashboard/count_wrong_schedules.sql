-- How many of a job's stored schedules cannot be planned. Locks: nothing.
select count(*) as schedules from pgsched.schedules
where first_name = (select pgsched._first_name($job::text)) and key is not null and error is not null
