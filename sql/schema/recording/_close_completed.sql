-- Deletes the occurrences whose complete(on=) has committed, and whose handlers left nothing more to
-- record. Returns the ids of the others, which go to _settle, and how many waiters it promoted.
-- An id that is given twice, for a lost attempt and its successor, is among the others.
-- Locks: the rows it deletes; never waits.
-- Keeps true: an occurrence goes only if its own attempt's success is in the history.
create or replace function pgsched._close_completed(
    ids bigint[], tokens integer[], out unwritten bigint[], out promoted integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    run_ids bigint[];
    jobs text[];
    keys text[];
    tenants text[];
begin
    with completed as materialized (
        select held.* from unnest(ids, tokens) e (id, token), lateral (
            select o.ctid as tid, o.id, o.token, o.job, o.key, o.tenant, (
                select r.id from pgsched.runs r
                where r.occurrence_id = o.id and r.attempt = o.attempt and pgsched._is_completion_of(r, o)) as run_id
            from pgsched._occurrences o where o.id = e.id and o.token = e.token
            for update skip locked) held
        where run_id is not null
    ), removed as (
        delete from pgsched._occurrences where ctid = any (array(select tid from completed))
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from completed c, lateral (
                select ctid from pgsched._progress where occurrence_id = c.id for update skip locked) p))
    )
    select case when count(*) = cardinality(ids) then '{}'
                else array(select id from (
                    select * from unnest(ids, tokens) except select id, token from completed) others (id)) end,
        array_agg(run_id), array_agg(job), array_agg(key), array_agg(tenant)
    into unwritten, run_ids, jobs, keys, tenants from completed;

    if run_ids is not null then
        perform pgsched._follow_completions(run_ids);
    end if;
    promoted := case when exists (select from pgsched._occurrences where state = 'waiting')
        then pgsched._promote(jobs, keys, tenants) else 0 end;
end $$;
