-- Takes up to p_most of a follower's waits that are awake, oldest first. With p_planned_until, they
-- are those whose upstream instant is fully planned. With null, those that have none worked out yet.
-- For a wait on one lane it says how that lane stands: its state if it is unfinished, and the outcome
-- of its deciding run. It all comes from one snapshot. Call it under _lock_waits.
-- Locks: the waits that it returns; never waits.
create or replace function pgsched._take_waits(
    p_job text, p_upstream text, p_planned_until timestamptz, p_now timestamptz, p_most integer
) returns table (
    id bigint, key text, tenant text, scheduled_at timestamptz, origin text, time_zone text, args text,
    request_id bigint, expires_at timestamptz, period text, for_other_period boolean, queues boolean,
    upstream_at timestamptz, upstream_tenant text, wall timestamp, was_skipped boolean,
    has_started boolean, is_paused boolean, upstream_state text, upstream_outcome text
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    select w.id, nullif(w.key, ''), nullif(w.tenant, ''), w.scheduled_at, w.origin, w.time_zone, w.args::text,
        w.request_id, w.expires_at, w.period, w.for_other_period, w.queues,
        w.upstream_at, w.upstream_tenant, w.wall, w.run_id is not null,
        -- Whether the follower has started for this instant; if it was skipped, since then.
        (w.run_id is not null or w.origin = 'rerun') and (
            exists (select from pgsched._lane_runs(w.job, nullif(w.key, ''), nullif(w.tenant, ''), w.scheduled_at) r
                    where r.id > coalesce(w.run_id, 0) and r.started_at is not null
                        and coalesce(r.period = w.period, true))
            or exists (select from pgsched._lane_occurrences(w.job, w.key, w.tenant, w.scheduled_at) live
                       where (select coalesce(o.period = w.period, true) from pgsched._occurrences o where o.ctid = live.tid))),
        w.run_id is not null and coalesce(
            (select true from pgsched._paused_tenants p
             where (p.job, p.key, p.tenant) = (w.job, w.key, w.tenant) and resumed_at is null limit 1),
            (select s.paused from pgsched._schedule_of(w.job, nullif(w.key, ''), nullif(w.tenant, '')) own, lateral (
                select paused from pgsched._schedules where id = own.id) s),
            false),
        case when w.upstream_tenant is not null then coalesce(
            (select (select o.state from pgsched._occurrences o where o.ctid = live.tid)
             from pgsched._lane_occurrences(w.upstream, '', w.upstream_tenant, w.upstream_at) live limit 1),
            (select 'following' from (
                select run_id from pgsched._waits
                where job = w.upstream and scheduled_at = w.upstream_at and tenant = w.upstream_tenant and key = ''
                offset 0) above where run_id is null limit 1)) end,
        case when w.upstream_tenant is not null then (
            select (select r.outcome from pgsched.runs r where r.id = decided.run_id)
            from pgsched._recorded_outcome(w.upstream, null, nullif(w.upstream_tenant, ''), w.upstream_at) decided) end
    from (
        select * from (
            select * from pgsched._waits
            where p_planned_until is null and job = p_job and upstream = p_upstream and upstream_at is null
                and look_at is not null
            limit p_most for update skip locked) not_worked_out
        union all
        select * from (
            select * from pgsched._waits
            where job = p_job and upstream = p_upstream and upstream_at <= p_planned_until
                -- A time far ahead is left from a clock that has since been set back.
                and look_at is not null and (look_at <= p_now or look_at > p_now + interval '1 hour')
                and upstream_at not in (select scheduled_at from pgsched._pages where job = p_upstream and key = '')
            order by upstream_at limit p_most for update skip locked) planned) w;
end $$;
