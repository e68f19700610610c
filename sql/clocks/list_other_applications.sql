-- The other applications whose live workers declare some of a manifest's jobs, with those jobs.
-- Locks: nothing.
select application, array_agg(distinct job) as jobs
from pgsched._job_workers
where application <> $application::text
    and exists (select from pgsched._worker_details where application <> $application::text)
    and job in (select job from pgsched._manifests where manifest = $manifest::text)
group by application
