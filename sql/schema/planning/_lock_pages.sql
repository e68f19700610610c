-- Takes a job's next pages, of about p_lanes lanes in all, for this transaction to plan. Gives no
-- ids if none can be planned now. "stops" are the cancellations that have come since they were made.
-- Locks: those pages, and the job's lanes against a cancellation; never waits.
-- Keeps true: each lane gets its instants in order. Workers share the pages of one instant, but
-- none starts on the next while a page of that one is unlisted or in another worker's hands.
-- Only one transaction at a time plans a job's backfills and re-runs: each must see what the others
-- have made, or two that cover the same lane would both run it.
create or replace function pgsched._lock_pages(
    p_job text, p_lanes integer,
    out ids bigint[], out request_id bigint, out is_repair boolean, out force boolean,
    out expires boolean, out backfilling boolean, out rewound boolean, out stops jsonb, out follows boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    page record;
    taken record;  -- any page taken: they share their request and their time of creation
    size integer;
    lanes integer := 0;
    unfinished_turn bigint;
    unfinished_at timestamptz;
    asked_at timestamptz;
begin
    ids := '{}';
    expires := false;
    if not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(p_job))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.pages'), hashtext(p_job))
    then
        return;
    end if;
    if exists (select from pgsched._requests
               where job = p_job and done_at is null and kind in ('cancel', 'unschedule')) then
        return;
    end if;
    for page in
        select id, turn, scheduled_at, listed, p.request_id, created_at, expires_at
        from pgsched._pages p where job = p_job order by turn, scheduled_at, id
    loop
        exit when lanes >= p_lanes or (page.turn, page.scheduled_at) > (unfinished_turn, unfinished_at);
        if lanes > 0 then
            exit when (page.request_id, page.created_at) is distinct from (taken.request_id, taken.created_at);
        end if;
        select cardinality(tenants) into size from pgsched._pages
        where id = page.id and listed for update skip locked;
        if not found then
            unfinished_turn := page.turn;
            unfinished_at := page.scheduled_at;
            continue;
        end if;
        taken := page;
        ids := ids || page.id;
        lanes := lanes + size;
        expires := expires or page.expires_at is not null;
    end loop;
    if lanes = 0 then
        return;
    elsif taken.turn > 0 and not pg_try_advisory_xact_lock(hashtext('pgsched.repairs'), hashtext(p_job)) then
        ids := '{}';
        return;
    end if;

    request_id := taken.request_id;
    is_repair := taken.turn > 0;
    follows := exists (select from pgsched._jobs where name = p_job and upstream is not null);
    backfilling := not is_repair and exists (
        select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting' and job = p_job);
    rewound := taken.request_id is null and exists (
        select from pgsched._pages p where id = any (ids) and scheduled_at <= case key
            when '' then (select rewound_from from pgsched._schedules
                          where job = p_job and tenant_id is null and key is null)
            else (select max(rewound_from) from pgsched._schedules
                  where job = p_job and tenant_id is null and key = p.key) end);
    select r.force, r.created_at into force, asked_at from pgsched._requests r where id = taken.request_id;
    select jsonb_object_agg(covered, id order by id) into stops
    from pgsched._requests, unnest(pgsched._stop_filters(key, tenant_id, work_ids)) covered
    where job = p_job and kind in ('cancel', 'unschedule') and done_at > coalesce(asked_at, taken.created_at)
        and id > coalesce(taken.request_id, 0);
end $$;
