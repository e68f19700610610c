-- Notes, from the given rows of instants that did not run, what a person should hear of: a one-off,
-- a fan-out that left tenants out, and a gap. _warnings reports the first two, and alerts all three.
-- Locks: the rows it writes, in order.
create or replace function pgsched._note_unrun(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    instants_kept constant integer := 3;
begin
    with unrun as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, schedule_key, tenant_id, scheduled_at, outcome, occurrence_id
            from pgsched.runs where id = given.id offset 0) r
    ), one_offs as (
        insert into pgsched._unrun_one_offs
        select distinct on (1, 2, 3) u.job, coalesce(u.schedule_key, ''), coalesce(u.tenant_id, ''),
            u.scheduled_at, u.id, s.id, clock_timestamp() + pgsched._reported_for()
        from unrun u, pgsched._schedule_of(u.job, u.schedule_key, u.tenant_id) s
        where case when u.scheduled_at between s.earliest and s.latest then not exists (
            select from pgsched._recorded_outcome(u.job, u.schedule_key, u.tenant_id, u.scheduled_at)
            where outcome in ('succeeded', 'failed')) end
        order by 1, 2, 3
        on conflict (job, key, tenant) do update set scheduled_at = excluded.scheduled_at, run_id = excluded.run_id,
            schedule_id = excluded.schedule_id, reported_until = excluded.reported_until
    ), gaps as (
        insert into pgsched._recent_gaps
        select id, clock_timestamp() + pgsched._reported_for() from unrun
        where outcome = 'missed' and (occurrence_id is null or tenant_id is null)
        on conflict do nothing
    ), expired as (
        insert into pgsched._expired_instants
        select * from (
            select job, scheduled_at, min(id) from unrun
            where outcome = 'missed' and occurrence_id is not null and tenant_id is not null
            group by job, scheduled_at) instant
        where (select per_tenant and definition #>> '{policy,expires_after}' is not null
               from pgsched._jobs where name = instant.job)
        order by 1, 2
        on conflict do nothing
        returning job
    )
    delete from pgsched._expired_instants where ctid = any (array(
        select old.ctid from (select distinct job from expired) e, lateral (
            select ctid from pgsched._expired_instants where job = e.job and scheduled_at < (
                select scheduled_at from pgsched._expired_instants where job = e.job
                order by scheduled_at desc offset instants_kept - 1 limit 1)
            for update skip locked) old));
end $$;
