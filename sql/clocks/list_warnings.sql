-- The warnings about a manifest's jobs, each with its jobs. Locks: nothing.
select warning, count(*) as jobs, pgsched._current_name(min(job)) as first_job from pgsched._job_warnings
where job in (select job from pgsched._manifests where manifest = $manifest::text)
group by warning
