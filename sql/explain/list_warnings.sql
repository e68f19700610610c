-- The parts of job_status.warning, each with the state that it gives its job. Locks: nothing.
select job, state, warning from pgsched._warnings where job = any ($jobs::text[]) order by job, state, warning
