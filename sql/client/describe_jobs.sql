-- The named jobs, or all. Locks: nothing.
select * from pgsched.job_status
where $jobs::text[] is null or first_name = any (array(select pgsched._first_name(unnest($jobs::text[])))) order by job
