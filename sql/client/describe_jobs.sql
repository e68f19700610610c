-- The named jobs, or all. Locks: nothing.
select * from pgsched.job_status where $jobs::text[] is null or job = any ($jobs::text[]) order by job
