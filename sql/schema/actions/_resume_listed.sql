-- Lifts the given rows of _pauses_in_force, and no other. Gives how many schedules and tenants that
-- resumed. Locks: the job, and those schedules and tenants.
create or replace function pgsched._resume_listed(p_job text, p_ids bigint[]) returns bigint language plpgsql
set plan_cache_mode = force_custom_plan set jit = off as $$
declare
    job_pauses text[];
    pause text;
    schedules bigint[];
    conditions bigint[];
    tenants jsonb;
    job_is_paused boolean;
    resumed bigint := 0;
begin
    perform from pgsched._jobs where name = p_job for no key update;
    select array_agg(name) filter (where kind = 'job'),
        array_agg(name) filter (where kind = 'schedule')::bigint[],
        array_agg(name) filter (where kind = 'condition')::bigint[],
        jsonb_object_agg(pgsched._filter(key, tenant), true) filter (where kind = 'tenant')
    into job_pauses, schedules, conditions, tenants
    from pgsched._pauses_in_force where job = p_job and id = any (p_ids);

    foreach pause in array coalesce(job_pauses, '{}') loop
        update pgsched._jobs set paused_by = '{unnamed}' where name = p_job and paused and paused_by is null;
        resumed := resumed + pgsched._resume(p_job, null, null, pause, null);
    end loop;
    select paused into job_is_paused from pgsched._jobs where name = p_job;

    with lifted as (
        delete from pgsched._pauses where id = any (conditions) returning hold
    )
    insert into pgsched._unparking (job) select p_job from lifted where hold limit 1;
    if found then
        perform pg_notify('pgsched', 'stop'), pg_notify('pgsched', 'work');
    end if;

    with changed as (
        update pgsched._schedules
        set paused = false, follows_job = not job_is_paused, paused_by = null, pause_reason = null
        where id = any (schedules) and paused returning key, tenant_id, timing
    ), noted as (
        insert into pgsched._changes (job, key, tenant_id, kind)
        select p_job, coalesce(key, ''), case when key is not null then coalesce(tenant_id, '') end, 'resumed' from changed
    ), returned as (
        update pgsched._paused_tenants set resumed_at = clock_timestamp()
        where job = p_job and resumed_at is null and tenants ? pgsched._filter(key, tenant) returning tenant
    )
    select resumed + (select count(timing) from changed) + (select count(*) from returned) into resumed;
    perform pg_notify('pgsched', 'plan');
    return resumed;
end $$;
