-- Ends the runs of workers that are gone, and requeues those that may start again.
-- Locks: the rows it settles; one that a user's transaction holds is left for later.
-- Keeps true: a success that was committed stands.
select (run).* from pgsched._settle((
    select coalesce(jsonb_agg(jsonb_build_object(
        'id', id, 'token', token, 'attempt', attempt, 'outcome', 'failed', 'charge', 'crash',
        'error_code', 'WORKER_LOST', 'error', format('The worker %s went silent.', worker),
        'retry_in', (select 0 from pgsched._jobs
                     where name = job and definition #>> '{policy,on_crash}' = 'retry'))), '[]')
    from (
        select * from pgsched._occurrences
        where state = 'running' and worker <> all (array(select id from pgsched._workers))
        limit 5000 for update skip locked) orphans))
where (run).id is not null
