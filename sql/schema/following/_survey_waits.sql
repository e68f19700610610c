-- What there is to do for waits: the jobs that have endings, the pairs of a follower in a manifest
-- and an upstream whose waits are awake, and whether any wait has expired. Locks: nothing.
create or replace function pgsched._survey_waits(
    p_manifest text, p_now timestamptz,
    out ended text[], out followers text[], out upstreams text[], out expired boolean, out waiting boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    ended := array(
        with recursive found (job) as (
            select min(job) from pgsched._upstream_endings
            union all
            select (select min(job) from pgsched._upstream_endings where job > found.job)
            from found where job is not null)
        select job from found where job is not null);
    with recursive awake as (
        (select job, upstream from pgsched._waits where look_at is not null order by job, upstream limit 1)
        union all
        select next.* from awake, lateral (
            select job, upstream from pgsched._waits
            where look_at is not null and (job, upstream) > (awake.job, awake.upstream)
            order by job, upstream limit 1) next
    )
    select coalesce(array_agg(job), '{}'), coalesce(array_agg(upstream), '{}') into followers, upstreams
    from awake where (select true from pgsched._manifests m where manifest = p_manifest and m.job = awake.job);
    expired := coalesce((select min(expires_at) from pgsched._waits) < coalesce(p_now, clock_timestamp()), false);
    waiting := (select min(job) from pgsched._waits where run_id is null) is not null;
end $$;
