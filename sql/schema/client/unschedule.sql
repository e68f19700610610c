create or replace function pgsched.unschedule(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    removed bigint;
begin
    job := pgsched._first_name(job);
    if key is null and tenant_id is null then
        raise exception 'unschedule needs a key or a tenant_id. To stop the whole job, use pause.'
            using errcode = 'PS003';
    elsif key = '' then
        raise exception 'The declared schedule lives in the code. Remove it there, or use pause.'
            using errcode = 'PS003';
    end if;
    perform pgsched._check(job, key, tenant_id, null);
    -- The planner accounts for what was due and not yet planned, and housekeeping deletes the rows.
    with gone as (
        update pgsched._schedules s set removed = s.id, timing = null, paused = true, follows_job = false
        where s.job = job and s.key is not null and s.removed is null and (key is null or s.key = key)
            and (tenant_id is null or s.tenant_id = tenant_id)
        returning s.key, s.tenant_id
    )
    -- By tenant, the keys are named: that tenant's part in other fan-outs is not being removed.
    select count(*) into removed from (
        select case when tenant_id is not null then pgsched._request('unschedule', job, g.key, tenant_id) end
        from gone g offset 0) asked;
    if tenant_id is null and removed > 0 then
        perform pgsched._request('unschedule', job, key, null);
        delete from pgsched._paused_tenants p where p.job = job and p.key = key;
    end if;
    return removed;
end $$;
