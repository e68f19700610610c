-- Records plain successes: runs that no user transaction has touched. Times are epoch seconds.
-- Returns the ids that it could not record, which go to _settle, and how many waiters it promoted.
-- Locks: the rows it deletes, which only other workers' short statements can hold.
-- Keeps true: an occurrence leaves the live table as its run enters the history, under its token.
-- An id that is already in the history fails the whole statement, and the batch goes to _settle.
create or replace function pgsched._succeed(
    ids bigint[], tokens integer[], starts float8[], seconds float8[],
    correlation_ids text[], trace_ids text[], results text[],
    out unwritten bigint[], out promoted integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    waiters boolean := exists (select from pgsched._occurrences where state = 'waiting');
    jobs text[];
    keys text[];
    tenants text[];
begin
    with ended as materialized (
        select e.*, (select ctid from pgsched._occurrences where id = e.id and token = e.token) as tid
        from unnest(ids, tokens, starts, seconds, correlation_ids, trace_ids, results)
            e (id, token, start, took, correlation_id, trace_id, result)
    ), done as (
        delete from pgsched._occurrences o using ended e where o.ctid = e.tid
        returning o.*, e.start, e.took, e.correlation_id, e.trace_id, e.result
    ), written as (
        insert into pgsched.runs (
            occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at,
            duration, attempt, origin, outcome, result, worker, correlation_id, trace_id,
            time_zone, request_id)
        select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, to_timestamp(start),
            to_timestamp(start + took), make_interval(secs => took), attempt, origin, 'succeeded',
            result::jsonb, worker, correlation_id, trace_id, time_zone, request_id
        from done
    )
    select case when count(*) = cardinality(ids) then '{}'
                else array(select unnest(ids) except select id from done) end,
        array_agg(job) filter (where waiters), array_agg(key) filter (where waiters),
        array_agg(tenant) filter (where waiters)
    into unwritten, jobs, keys, tenants from done;
    promoted := case when waiters then pgsched._promote(jobs, keys, tenants) else 0 end;
end $$;
