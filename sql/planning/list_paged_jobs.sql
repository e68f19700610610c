-- The jobs of a manifest that have pages. It steps from job to job through the index. Locks: nothing.
with recursive paged (job) as (
    select min(job) from pgsched._pages
    union all
    select (select min(job) from pgsched._pages where job > paged.job) from paged where job is not null
)
select job from paged
where (select true from pgsched._manifests m where manifest = $manifest::text and m.job = paged.job)
