-- Pauses the schedules and tenants that a key or a tenant selects, and gives how many were not paused
-- before. With p_exactly, a null tenant means the schedule that has none, not all.
create or replace function pgsched._pause_lanes(
    p_job text, p_key text, p_tenant text, p_made_with text, p_reason text, p_exactly boolean
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    schedules bigint;
    tenants bigint := 0;
begin
    with selected as materialized (
        select id, paused, timing from pgsched._schedules
        where job = p_job and (p_key is null or coalesce(key, '') = p_key) and removed is null
            and (tenant_id = p_tenant or (p_tenant is null and (tenant_id is null or not p_exactly)))
        for no key update
    ), changed as (
        update pgsched._schedules
        set paused = true, follows_job = false,
            pause_reason = coalesce(p_reason, case when paused then pause_reason end),
            paused_by = pgsched._with_pause(paused_by, paused and not follows_job, p_made_with)
        where id = any (array(select id from selected))
    )
    select count(timing) filter (where not paused) into schedules from selected;

    if p_tenant is not null and (select per_tenant from pgsched._jobs where name = p_job) then
        update pgsched._paused_tenants
        set paused_by = pgsched._with_pause(paused_by, true, p_made_with), reason = coalesce(p_reason, reason)
        where job = p_job and tenant = p_tenant and resumed_at is null and (p_key is null or key = p_key);
        insert into pgsched._paused_tenants (job, key, tenant, paused_at, paused_by, reason)
        select job, coalesce(key, ''), p_tenant, clock_timestamp(), array[p_made_with], p_reason
        from pgsched._schedules s
        where job = p_job and tenant_id is null and timing is not null
            and (p_key is null or coalesce(key, '') = p_key)
            and not exists (
                select from pgsched._paused_tenants p
                where (p.job, p.key, p.tenant) = (s.job, coalesce(s.key, ''), p_tenant) and resumed_at is null);
        get diagnostics tenants = row_count;
    end if;
    return schedules + tenants;
end $$;
