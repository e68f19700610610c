-- Carries out cancel and unschedule requests. Never call it in a user's transaction. Until it
-- has, _claim starts nothing of those jobs. Returns the ids of the runs that it wrote.
-- Locks: the occurrences it ends or marks. A running one may be held FOR KEY SHARE by its
-- handler's transaction, which the mark does not wait for.
-- Keeps true: a job that has to wait holds up no other.
create or replace function pgsched._apply_stops() returns bigint[] language plpgsql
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
