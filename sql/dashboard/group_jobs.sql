-- The names of the jobs that hold a text, under the one word for how each is doing.
-- Workers share manifests, so a job is looked up once in each, and not once for each worker.
-- Reads no history. Locks: nothing.
select state, array_agg(job order by job) as jobs
from (
    select job, case
        when not enabled then 'disabled' when error is not null then 'error'
        when failing > 0 then 'failing' when overdue then 'overdue' when paused then 'paused'
        when (
            select true from pgsched._manifests m
            where m.job = s.job and m.manifest = any (array(
                select distinct manifest from pgsched._workers
                where seen_at + lease > statement_timestamp()))
            limit 1) then 'healthy'
        else 'no worker' end as state
    from pgsched.job_status s
    where strpos(job, $text::text) > 0 and ($job::text is null or job = $job::text)) judged
group by state
