-- Records any ending, and requeues those with a retry_in. charge is 'failure' or 'crash'.
-- Returns each ending's row of the history, whoever wrote it. One that is missing from the result
-- is locked by an open transaction, and must be sent again.
-- Locks: the rows it settles; never waits for one.
-- Keeps true: a success that a user's transaction committed stands, whatever the ending says. It
-- is looked for only once the row is locked, when no such transaction can still be open.
-- A cancellation overrides a handler's Skip or Defer. A deferral past expires_after is missed.
-- The row of an older occurrence that had the same id is never taken for that success.
create or replace function pgsched._settle(endings jsonb) returns table (ending_id bigint, run pgsched.runs)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    given pgsched._ending[] := array(
        select e from jsonb_populate_recordset(null::pgsched._ending, endings) e);
    held pgsched._ending[];
    -- Occurrences whose id was already in the history, and the ids that they get instead.
    old_ids bigint[];
    new_ids bigint[];
    committed_runs bigint[];
    jobs text[];
    keys text[];
    tenants text[];
begin
    held := array(
        select e from unnest(given) e where (
            select true from pgsched._occurrences where id = e.id and token = e.token
            for update skip locked));

    select array_agg(e.id), array_agg(pgsched._renumber(e.id, e.token)) into old_ids, new_ids
    from unnest(held) e where (
        select not pgsched._is_completion_of(r, o) from pgsched.runs r, pgsched._occurrences o
        where r.occurrence_id = e.id and r.attempt = e.attempt and o.id = e.id and o.token = e.token);
    if old_ids is not null then
        held := array(
            select jsonb_populate_record(e, jsonb_build_object(
                'id', coalesce(new_ids[array_position(old_ids, e.id)], e.id)))
            from unnest(held) e);
    end if;

    -- Only the locked row can say whether a handler's answer stands.
    if exists (select from unnest(held) where outcome in ('skipped', 'deferred')) then
        held := array(
            select jsonb_populate_record(e, coalesce((
                select case
                    when cancelled then jsonb_build_object('outcome', 'cancelled', 'error', 'Cancelled on request.')
                    when clock_timestamp() + make_interval(secs => e.retry_in) >= expires_at then jsonb_build_object(
                        'outcome', 'missed', 'retry_in', null,
                        'error', concat_ws(' ', 'It was deferred past expires_after.', e.error)) end
                from pgsched._occurrences
                where id = e.id and token = e.token and e.outcome in ('skipped', 'deferred')), '{}'))
            from unnest(held) e);
    end if;

    with decided as materialized (
        select e.*, o.*,
            o.committed is null and e.retry_in is not null and o.recoverable and not o.cancelled
                and (e.charge is distinct from 'crash' or o.crashes < 3) as again
        from unnest(held) e, lateral (
            select ctid as tid, job, key, tenant, scheduled_at, started_at, origin, worker, crashes,
                recoverable, cancelled, time_zone, args, request_id, period as planned_period, for_other_period,
                (select ctid from pgsched.runs r
                 where occurrence_id = e.id and r.attempt = e.attempt) as committed
            from pgsched._occurrences where id = e.id and token = e.token offset 0) o
    ), written as (
        insert into pgsched.runs (
            occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at,
            duration, attempt, origin, outcome, error_code, error, traceback, will_retry, result,
            missed_from, missed_count, worker, correlation_id, trace_id, time_zone, args, request_id,
            period, for_other_period)
        select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at,
            coalesce(to_timestamp(start), case when charge = 'crash' then started_at end),
            coalesce(to_timestamp(start + took), clock_timestamp()), make_interval(secs => took),
            attempt, origin, outcome, error_code, error, traceback, again, result::jsonb,
            case when outcome = 'missed' then scheduled_at end, case when outcome = 'missed' then 1 end,
            worker, correlation_id, trace_id, time_zone, case when outcome = 'failed' then args end,
            request_id, coalesce(period, planned_period), for_other_period
        from decided where committed is null
    ), resulted as (
        update pgsched.runs r set result = d.result::jsonb
        from decided d where r.ctid = d.committed and d.result is not null and r.result is null
    ), period_done as (
        insert into pgsched._periods as p (job, key, tenant, period, scheduled_at, done_at)
        select distinct on (job, key, tenant, period) job, key, tenant, period, scheduled_at, clock_timestamp()
        from decided where outcome = 'succeeded' and period is not null and committed is null
        on conflict (job, tenant, period, key) do update
        set is_open = false, scheduled_at = excluded.scheduled_at, done_at = excluded.done_at where p.is_open
    ), requeued as (
        update pgsched._occurrences o
        set state = 'pending', worker = null, started_at = null, token = o.token + 1,
            period = coalesce(d.period, d.planned_period),
            deferred_attempt = case when d.outcome = 'deferred' then o.attempt else o.deferred_attempt end,
            failures = o.failures + (d.charge is not distinct from 'failure')::integer,
            crashes = o.crashes + (d.charge is not distinct from 'crash')::integer,
            run_at = case when d.retry_in = 0 then o.run_at
                          else clock_timestamp() + make_interval(secs => d.retry_in) end
        from decided d where o.ctid = d.tid and d.again
    ), removed as (
        delete from pgsched._occurrences where ctid = any (array(select tid from decided where not again))
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from decided d, lateral (
                select ctid from pgsched._progress where occurrence_id = d.id for update skip locked) p
            where not d.again))
    )
    select array_agg(job), array_agg(key), array_agg(tenant),
        array_agg((select id from pgsched.runs where ctid = committed)) filter (where committed is not null)
    into jobs, keys, tenants, committed_runs
    from decided where not again;
    -- The trigger on runs leaves this to us: a user's transaction never writes a lane.
    perform pgsched._follow_completions(committed_runs) where committed_runs is not null;

    if exists (select from pgsched._occurrences where state = 'waiting') then
        perform pgsched._promote(jobs, keys, tenants);
    end if;
    return query
    select e.id, (
        select r from pgsched.runs r
        where occurrence_id = coalesce(new_ids[array_position(old_ids, e.id)], e.id) and r.attempt = e.attempt)
    from unnest(given) e
    where (select true from pgsched._occurrences where id = e.id and token = e.token) is null;
end $$;
