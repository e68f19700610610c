-- Records what a worker calls its renamed jobs, for _name_runs. Run under lock_definitions.
-- Keeps true: the names of a worker that has gone stay until its runs have been recovered.
with unused as (
    delete from pgsched._worker_names n
    where worker <> $worker::text and worker not in (select id from pgsched._workers)
        and (select true from pgsched._occurrences where state = 'running' and job = n.job and worker = n.worker limit 1) is null
)
insert into pgsched._worker_names
select $worker::text, * from unnest($jobs::text[], $names::text[]) on conflict do nothing
