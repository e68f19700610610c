-- Lets this transaction decide a follower's waits for an upstream, and describes the two jobs. Gives
-- no row if it must try later. planned_until is the moment up to which the upstream's planner is done.
-- Locks: the waits for that upstream, and the follower's lanes against a cancellation; never waits.
create or replace function pgsched._lock_waits(p_job text, p_upstream text, p_now timestamptz)
returns table (
    now timestamptz, policy text, takes_instants boolean, is_disabled boolean, backfilling boolean,
    upstream_policy text, upstream_timing text, upstream_in_rounds boolean, planned_until timestamptz, chain text[],
    upstream_name text
) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    if not pg_try_advisory_xact_lock(hashtext('pgsched.waits'), hashtext(p_upstream))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(p_job))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.pages'), hashtext(p_job))
    then
        return;
    end if;
    return query
    select moment, f.policy, f.takes_instants, not f.enabled,
        exists (select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting' and job = p_job),
        u.policy, s.timing::text, rounds.taken,
        case when s.id is null or s.paused or not u.enabled then moment
             -- A round can close after its last instant, so the checkpoint proves nothing about it.
             when rounds.taken and s.wake_at <= moment then null
             when s.error is not null or s.earlier is not null then s.checkpoint
             else greatest(s.checkpoint, least(moment, s.wake_at - interval '1 microsecond')) end,
        array(select name from pgsched._chain(p_upstream)), coalesce(u.current_name, p_upstream) collate "default"
    from pgsched._jobs f
    left join pgsched._jobs u on u.name = p_upstream
    left join pgsched._schedules s on s.job = p_upstream and s.tenant_id is null and s.key is null
    cross join lateral (
        select pgsched._depends_on_tenants(s.timing) and pgsched._runs_once_a_round(p_upstream) as taken offset 0) rounds
    where f.name = p_job and not exists (
        select from pgsched._requests where job = p_job and done_at is null and kind in ('cancel', 'unschedule'));
end $$;
