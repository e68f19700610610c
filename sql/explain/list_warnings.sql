-- The parts of job_status.warning, each with the state that it gives its job. Locks: nothing.
select pgsched._current_name(job) as job, state, warning from pgsched._warnings
where job = any (array(select pgsched._first_name(unnest($jobs::text[])))) order by 1, state, warning
