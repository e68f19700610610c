-- The rates that bind each job: its own, and those of the running jobs that give the same name.
create or replace view pgsched._rate_rules as
select j.name as job, j.rate_name as name, (sharer.definition #>> '{policy,rate_starts}')::integer as starts,
    make_interval(secs => (sharer.definition #>> '{policy,rate_seconds}')::float8) as per,
    sharer.definition #> '{policy,rate_per_tenant}' is not null as per_tenant, sharer.name as sharer
from pgsched._jobs j, lateral (
    select name, definition from pgsched._jobs s
    where rate_name = j.rate_name and (name = j.name or (
        select true from pgsched._workers w
        where (select true from pgsched._manifests where manifest = w.manifest and job = s.name) limit 1))
    offset 0) sharer;
