-- Takes some of a job's endings, and wakes the waits that they concern. True if there may be more.
-- Locks: the waits for that job, as _lock_waits does.
-- Keeps true: no ending goes unseen. A wait is put to sleep under the same lock, so either that saw
-- the ending, or this sees the wait asleep.
create or replace function pgsched._wake_waits(p_upstream text, p_now timestamptz) returns boolean language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    most_rows constant integer := 500;
    most_lanes constant integer := 5000;
    moment timestamptz := coalesce(p_now, clock_timestamp());
    is_full boolean;
begin
    if not pg_try_advisory_xact_lock(hashtext('pgsched.waits'), hashtext(p_upstream)) then
        return false;
    end if;
    with ended as (
        delete from pgsched._upstream_endings
        where ctid = any (array(
            select ctid from (
                select ctid, sum(lanes) over (rows unbounded preceding) - lanes as lanes_before from (
                    select ctid, cardinality(tenants) as lanes from pgsched._upstream_endings
                    where job = p_upstream limit most_rows) first_rows) counted
            where lanes_before < most_lanes))
        returning *
    ), concerned as (
        select w.*, mends from ended, unnest(tenants) lane (tenant), lateral (
            select ctid, look_at, run_id from pgsched._waits
            where upstream = p_upstream and upstream_tenant = lane.tenant and upstream_at = ended.scheduled_at
            offset 0) w
        where exists (select from pgsched._waits where upstream = p_upstream and upstream_tenant is not null)
        union all
        select w.*, mends from (select distinct scheduled_at, mends from ended) e, lateral (
            select ctid, look_at, run_id from pgsched._waits
            where upstream = p_upstream and upstream_tenant is null
                and upstream_at between e.scheduled_at and e.scheduled_at + pgsched._longest_round()
                and (wall is not null or upstream_at + interval '0' = e.scheduled_at)
            offset 0) w
    ), woken as (
        update pgsched._waits set look_at = moment where ctid = any (array(
            select ctid from concerned where (run_id is null or mends) and coalesce(look_at > moment, true)))
    )
    select count(*) = most_rows or coalesce(sum(cardinality(tenants)), 0) >= most_lanes into is_full from ended;
    return is_full;
end $$;
