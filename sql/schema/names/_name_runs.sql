-- Gives runs of renamed jobs the name that they ran under: their worker's, or with no worker the
-- current one. Every run is written under its job's first name, which all that follows the history
-- goes by, so call this last. Never call it in a user's transaction, where reading other rows could
-- fail a serializable one.
-- Locks: the rows it changes, which no other transaction writes.
create or replace function pgsched._name_runs(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    update pgsched.runs r set job = named.name
    from unnest(run_ids) given (id), lateral (
        select ctid as tid, job, case
            when worker is null then (select current_name from pgsched._jobs where name = w.job)
            else (select name from pgsched._worker_names n where (n.worker, n.job) = (w.worker, w.job)) end as name
        from pgsched.runs w where id = given.id offset 0) named
    where r.ctid = named.tid and named.name <> named.job;
end $$;
