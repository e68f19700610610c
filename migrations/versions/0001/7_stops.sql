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

-- Many cancel or unschedule requests of a job are matched in one pass over its occurrences. They
-- are gathered in a JSON object, from each one's filter to its id, which no stale estimate can slow.
create function pgsched._filter(key text, tenant text) returns text language sql immutable
return case when key is null and tenant is null then '*' when tenant is null then 'k' || key
            when key is null then 't' || tenant else length(key)::text || ':' || key || tenant end;

-- The id of the newest of them that covers a lane, or a request's own filter.
create function pgsched._covering(stops jsonb, key text, tenant text) returns bigint
language sql immutable
return greatest(
    (stops -> '*')::bigint, (stops -> pgsched._filter(key, null))::bigint,
    (stops -> pgsched._filter(null, tenant))::bigint, (stops -> pgsched._filter(key, tenant))::bigint);

-- Carries out cancel and unschedule requests. Never call it in a user's transaction. Until it
-- has, _claim starts nothing of those jobs. Returns the ids of the runs that it wrote.
-- Locks: the occurrences it ends or marks. A running one may be held FOR KEY SHARE by its
-- handler's transaction, which the mark does not wait for.
-- Keeps true: a job that has to wait holds up no other.
create function pgsched._apply_stops() returns bigint[] language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_custom_plan
set lock_timeout = '2s' as $$
declare
    asked record;
    earlier bigint[];
    tids tid[];
    running tid[];
    counts jsonb;
    written bigint[] := '{}';
begin
    for asked in
        select job, kind, array_agg(id) as ids,
            jsonb_object_agg(pgsched._filter(key, tenant_id), id order by id) as stops
        from (select * from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')
              for update skip locked) open
        group by job, kind order by job, kind
    loop
        -- A fan-out that is being written must be seen whole, and so must a request.
        continue when not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(asked.job));
        earlier := array(
            select id from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = asked.job
                and id < pgsched._covering(asked.stops, key, tenant_id));
        continue when cardinality(earlier) > (select count(*) from (
            select from pgsched._requests where id = any (earlier) and done_at is null
            for update skip locked) locked);
        update pgsched._requests set done_at = clock_timestamp(), error = 'Cancelled before it started.'
        where id = any (earlier);
        -- Locking all of them first fixes which ones are running.
        perform from pgsched._matching(asked.job, asked.stops) m, lateral (
            select from pgsched._occurrences where id = m.id for no key update) locked;
        with found as materialized (
            select * from pgsched._matching(asked.job, asked.stops)
            where asked.kind = 'cancel' or state <> 'running'
        )
        select array(select tid from found where state <> 'running'),
            array(select tid from found where state = 'running'),
            (select jsonb_object_agg(stop, n) from (select stop, count(*) n from found group by 1) each_stop)
        into tids, running, counts;
        update pgsched._occurrences set cancelled = true where ctid = any (running);
        written := written || array(select id from pgsched._drop(tids, 'cancelled',
            case asked.kind when 'cancel' then 'Cancelled on request.' else 'Its schedule was removed.' end));
        delete from pgsched._failing
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        update pgsched._requests
        set done_at = clock_timestamp(), planned = coalesce((counts -> id::text)::bigint, 0)
        where id = any (asked.ids);
        perform pg_notify('pgsched', 'stop') where cardinality(running) > 0;
        perform pg_notify('pgsched', 'plan');  -- for what was asked after them, and has waited
    end loop;
    return written;
end $$;

create function pgsched._matching(p_job text, stops jsonb)
returns table (id bigint, tid tid, state text, stop bigint) language sql stable as $$
    select id, ctid, state, pgsched._covering(stops, key, tenant) from pgsched._occurrences
    where job = p_job and (state = 'pending' or state = 'running' or state = 'waiting')
        and pgsched._covering(stops, key, tenant) is not null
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
