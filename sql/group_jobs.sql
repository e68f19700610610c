-- The names of the jobs that hold a text, under the one word for how each is doing.
-- Reads no history. Locks: nothing.
select state, array_agg(job order by job) as jobs
from (
    select job, case
        when not enabled then 'disabled' when error is not null then 'error'
        when failing > 0 then 'failing' when overdue then 'overdue' when paused then 'paused'
        when workers = 0 then 'no worker' else 'healthy' end as state
    from pgsched.job_status
    where strpos(job, $text::text) > 0 and ($job::text is null or job = $job::text)) judged
group by state
