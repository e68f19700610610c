-- Marks as failing the lanes of the given runs, where the run's instant has failed and is the
-- lane's newest decided one.
-- Locks: those lanes' rows of _failing, in order.
create or replace function pgsched._set_failing(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    insert into pgsched._failing as old (job, key, tenant, run_id, scheduled_at)
    select job, key, tenant, run_id, scheduled_at from (
        select distinct on (1, 2, 3) r.job, coalesce(r.schedule_key, '') as key,
            coalesce(r.tenant_id, '') as tenant, o.run_id, r.scheduled_at, r.run
        from unnest(run_ids) given (id),
        lateral (select runs as run, * from pgsched.runs where id = given.id offset 0) r,
        lateral (
            select * from pgsched._recorded_outcome(r.job, r.schedule_key, r.tenant_id, r.scheduled_at)
            offset 0) o
        where o.outcome = 'failed'
            -- A mistyped tenant in a manual run is no lane that could ever recover.
            and (r.error_code, r.origin) is distinct from ('INVALID_TENANT', 'manual')
        order by 1, 2, 3, r.scheduled_at desc offset 0) lane
    where case
        -- The row of a lane that is failing already holds its newest decided instant.
        when (select scheduled_at is not null from pgsched._failing f
              where (f.job, f.key, f.tenant) = (lane.job, lane.key, lane.tenant)) then true
        when key <> '' and pgsched._schedule_was_removed(run) then false
        else not pgsched._has_newer_decision(job, nullif(key, ''), nullif(tenant, ''), scheduled_at) end
    on conflict (job, key, tenant) do update
    set run_id = excluded.run_id, scheduled_at = excluded.scheduled_at, departed_at = null
    where pgsched._instant_order(excluded.scheduled_at) >= pgsched._failure_order(old.scheduled_at, old.run_id);
end $$;
