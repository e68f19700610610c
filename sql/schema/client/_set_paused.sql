-- Pauses or resumes the schedules and tenants that a filter selects, and gives how many changed.
-- A pause of a whole job changes only its first schedules here. Planners pause any other that they
-- meet, and _align_strays the rest. Planners of schema 1 do not, so beside them all are changed here.
create or replace function pgsched._set_paused(p_job text, p_key text, p_tenant text, p_paused boolean)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    schedules bigint;
    tenants bigint := 0;
    step constant integer := 5000;
    left_for_later bigint := 0;
    first bigint[];
begin
    perform pgsched._check(p_job, p_key, p_tenant, null);
    if p_key is null and p_tenant is null then
        update pgsched._jobs set paused = p_paused, toggled_at = clock_timestamp()
        where name = p_job and paused <> p_paused;
        if p_paused and not exists (
            select from pgsched._workers w join pgsched._manifests m using (manifest)
            where m.job = p_job and m.code_version = 1)
        then
            select count(timing) into left_for_later from (
                select timing from pgsched._schedules
                where job = p_job and follows_job and not paused and key is not null offset step) later;
        end if;
    end if;
    if left_for_later > 0 then
        first := array(
            (select id from pgsched._schedules
             where job = p_job and follows_job and not paused and key is not null limit step)
            union all
            select id from pgsched._schedules where job = p_job and not paused and (not follows_job or key is null));
    end if;
    with changed as (
        update pgsched._schedules set paused = p_paused, follows_job = p_key is null and p_tenant is null
        where job = p_job and paused <> p_paused and (p_key is null or coalesce(key, '') = p_key)
            and (p_tenant is null or tenant_id = p_tenant) and removed is null
            and (first is null or id = any (first))
        returning timing
    )
    select count(timing) + left_for_later into schedules from changed;
    if not p_paused then
        update pgsched._paused_tenants set resumed_at = clock_timestamp()
        where job = p_job and resumed_at is null and (p_key is null or key = p_key)
            and (p_tenant is null or tenant = p_tenant);
        get diagnostics tenants = row_count;
    elsif p_tenant is not null and (select per_tenant from pgsched._jobs where name = p_job) then
        insert into pgsched._paused_tenants
        select job, coalesce(key, ''), p_tenant, clock_timestamp() from pgsched._schedules s
        where job = p_job and tenant_id is null and timing is not null
            and (p_key is null or coalesce(key, '') = p_key)
            and not exists (
                select from pgsched._paused_tenants p
                where (p.job, p.key, p.tenant) = (s.job, coalesce(s.key, ''), p_tenant)
                    and resumed_at is null);
        get diagnostics tenants = row_count;
    end if;
    insert into pgsched._changes (job, key, tenant_id, kind)
    select p_job, p_key, p_tenant, case when p_paused then 'paused' else 'resumed' end
    where schedules + tenants > 0;
    perform pg_notify('pgsched', 'plan');
    return schedules + tenants;
end $$;
