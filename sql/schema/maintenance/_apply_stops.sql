-- Takes one step of each job's cancel and unschedule requests, and closes those that it finishes.
-- Never call it in a user's transaction. Until a job's are closed, nothing of it is claimed, and
-- none of its pages is planned. Gives the ids of the runs that it wrote.
-- Locks: the occurrences and waits it ends or marks. A running one may be held FOR KEY SHARE by its
-- handler's transaction, which the mark does not wait for.
-- Keeps true: a job that has to wait holds up no other. Lanes that are still in pages are
-- cancelled when their page is planned: see _lock_pages.
create or replace function pgsched._apply_stops() returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_custom_plan
set lock_timeout = '2s' as $$
declare
    step integer;
    asked record;
    earlier bigint[];
    tids tid[];
    waits bigint[];
    reached bigint[];  -- the stop that covers each occurrence of this step
    aborted bigint[];
    written bigint[] := '{}';
begin
    for asked in
        select job, kind, array_agg(distinct id) as ids, jsonb_object_agg(covered, id order by id) as stops,
            count(*) as entries,
            case when bool_and(tenant_id is not null) then array_agg(distinct tenant_id) end as tenants
        from (select * from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')
              for update skip locked) open, unnest(pgsched._stop_filters(key, tenant_id, work_ids)) covered
        group by job, kind order by job, kind
    loop
        -- A fan-out or a page that is being written must be seen whole, and so must a request.
        continue when not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(asked.job))
            or not pg_try_advisory_xact_lock(hashtext('pgsched.pages'), hashtext(asked.job));
        earlier := array(
            select id from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = asked.job
                and retry_at is distinct from 'infinity'
                and id < pgsched._covering_work(asked.stops, key, tenant_id, null, id, null));
        continue when cardinality(earlier) > (select count(*) from (
            select from pgsched._requests
            where id = any (earlier) and done_at is null and retry_at is distinct from 'infinity'
            for update skip locked) locked);
        update pgsched._requests set done_at = clock_timestamp(), error = 'Cancelled before it started.'
        where id = any (earlier);

        -- Each step builds "stops" anew. So a long list gets long steps, and the whole stays linear.
        step := greatest(2000, asked.entries / 5);
        -- The lock waits for a claim that is under way, whose run is then found running below.
        select coalesce(array_agg(o.ctid), '{}'), array_agg(m.stop) into tids, reached
        from (select * from pgsched._matching_v2(asked.job, asked.stops, asked.tenants) limit step) m, lateral (
            select ctid from pgsched._occurrences where id = m.id and state <> 'running'
            for no key update) o;
        written := written || array(select id from pgsched._drop(tids, 'cancelled', pgsched._stop_reason(asked.kind)));
        select coalesce(array_agg(id), '{}'), reached || array_agg(stop) into waits, reached from (
            select id, pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, null) as stop
            from pgsched._waits
            where job = asked.job and run_id is null
                and pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, null) is not null
            limit step for update) covered;
        written := written || array(
            select pgsched._drop_waits(waits, 'cancelled', pgsched._stop_reason(asked.kind)) where waits <> '{}');
        with marked as (
            update pgsched._occurrences set cancelled = true
            where asked.kind = 'cancel' and state = 'running' and job = asked.job and not cancelled
                and pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, id) is not null
            returning pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, id) as stop
        )
        select array(select stop from marked) into aborted;
        perform pg_notify('pgsched', 'stop') where cardinality(aborted) > 0;
        update pgsched._requests r set counted = counted + n
        from (select stop, count(*) as n from unnest(reached || aborted) stop group by 1) each_stop
        where r.id = stop and r.id = any (asked.ids);

        continue when exists (select from pgsched._matching_v2(asked.job, asked.stops, asked.tenants))
            or cardinality(waits) = step;
        -- No repair of an upstream starts a schedule that has been removed.
        delete from pgsched._waits
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        delete from pgsched._failing
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        update pgsched._requests set done_at = clock_timestamp(), planned = counted where id = any (asked.ids);
        perform pg_notify('pgsched', 'plan');  -- for what was asked after them, and has waited
    end loop;
    return written;
end $$;
