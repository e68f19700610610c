-- Ends the given occurrences, which are locked and not running, with a row each in the history.
create function pgsched._drop(tids tid[], p_outcome text, p_reason text)
returns setof pgsched.runs language sql set enable_seqscan = off set jit = off as $$
    with gone as (
        delete from pgsched._occurrences where ctid = any (tids) returning *
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from gone, lateral (
                select ctid from pgsched._progress where occurrence_id = gone.id offset 0) p
            where gone.attempt > 0))
    )
    insert into pgsched.runs (
        occurrence_id, job, schedule_key, tenant_id, scheduled_at, origin, outcome, error,
        missed_from, missed_count, time_zone, request_id)
    select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, p_outcome, p_reason,
        case when p_outcome = 'missed' then scheduled_at end, case when p_outcome = 'missed' then 1 end,
        time_zone, request_id
    from gone
    returning *
$$;

-- Carries out cancel and unschedule requests. Never call it in a user's transaction. Until it
-- has, _claim starts nothing of those jobs. Returns the ids of the runs that it wrote.
-- Locks: the occurrences it ends or marks. A running one may be held FOR KEY SHARE by its
-- handler's transaction, which the mark does not wait for.
create function pgsched._apply_stops() returns bigint[] language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_custom_plan
set lock_timeout = '2s' as $$
declare
    stop pgsched._requests;
    written bigint[] := '{}';
    dropped bigint[];
    marked bigint;
begin
    for stop in
        select * from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')
        order by job, id limit 200 for update skip locked
    loop
        -- A fan-out that is being written must be seen whole.
        continue when not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(stop.job));
        update pgsched._requests set done_at = clock_timestamp(), error = 'Cancelled before it started.'
        where done_at is null and kind in ('trigger', 'backfill', 'rerun') and id < stop.id
            and job = stop.job and (stop.key is null or key = stop.key)
            and (stop.tenant_id is null or tenant_id = stop.tenant_id);
        -- Locking all of them first fixes which ones are running.
        perform from pgsched._matching(stop) m, lateral (
            select from pgsched._occurrences where id = m.id for no key update) locked;
        update pgsched._occurrences set cancelled = true
        where stop.kind = 'cancel'
            and ctid = any (array(select tid from pgsched._matching(stop) where state = 'running'));
        get diagnostics marked = row_count;
        dropped := array(select id from pgsched._drop(
            array(select tid from pgsched._matching(stop) where state <> 'running'), 'cancelled',
            case stop.kind when 'cancel' then 'Cancelled on request.' else 'Its schedule was removed.' end));
        written := written || dropped;
        delete from pgsched._failing
        where stop.kind = 'unschedule' and job = stop.job and key = stop.key
            and (stop.tenant_id is null or tenant = stop.tenant_id);
        update pgsched._requests set done_at = clock_timestamp(), planned = marked + cardinality(dropped)
        where id = stop.id;
        perform pg_notify('pgsched', 'stop') where marked > 0;
        perform pg_notify('pgsched', 'plan');  -- for what was asked after it, and has waited
    end loop;
    return written;
end $$;

create function pgsched._matching(stop pgsched._requests) returns table (id bigint, tid tid, state text)
language sql stable as $$
    select id, ctid, state from pgsched._occurrences
    where job = stop.job and (state = 'pending' or state = 'running' or state = 'waiting')
        and (stop.key is null or key = stop.key) and (stop.tenant_id is null or tenant = stop.tenant_id)
$$;

create function pgsched.forget(job text) returns void language plpgsql as $$
#variable_conflict use_variable
begin
    perform pgsched._check(job, null, null, null);
    if exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
               where m.job = job and w.seen_at + w.lease > clock_timestamp()) then
        raise exception 'A live worker still declares "%". Remove it from the code and deploy, then forget it.',
            job using errcode = 'PS003';
    end if;
    perform pgsched._request('cancel', job, null, null);
    delete from pgsched._schedules s where s.job = job;
    delete from pgsched._paused_tenants p where p.job = job;
    delete from pgsched._failing f where f.job = job;
    delete from pgsched._manifests m where m.job = job;
    update pgsched._jobs set forgotten = true, paused = false, digest = '' where name = job;
end $$;
