-- A job whose directory has yet to be checked for an erasure. Locks: nothing.
-- One worker's word counts for every job with the same table. Directories in code cannot be told
-- apart, so each job that has one, and has a live worker, needs the word of a worker of its own.
with served as (
    select job from (select manifest, job from pgsched._manifests
                     union all select manifest, job from pgsched._guarded_manifests) m
    where manifest in (select manifest from pgsched._workers where seen_at + lease > statement_timestamp())
)
select current_name as job
from pgsched._erasures e, pgsched._jobs j, coalesce(j.definition -> 'directory', 'null') directory
where e.request_id = $request::bigint and not j.forgotten and case
    when j.name not in (select job from served) then j.per_tenant and directory <> all (e.checked_directories)
    when directory = 'null' then j.name <> all (e.checked_jobs)
    else directory <> all (e.checked_directories) end
union all
select null from pgsched._erasures where request_id = $request::bigint and checked_directories = '{}'
order by 1 limit 1
