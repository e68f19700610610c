-- Refuses new schedules that would take a tenant past its job's max_schedules. Changing a schedule is
-- always allowed, and one that will never fire again does not count.
-- Locks: a row for each tenant, so that two transactions cannot both take its last place.
create or replace function pgsched._check_max_schedules(p_job text, items jsonb) returns void
language plpgsql as $$
declare
    most integer := (select (definition #>> '{policy,max_schedules}')::integer from pgsched._jobs where name = p_job);
    too_many record;
begin
    if most is null then
        return;
    end if;
    insert into pgsched._tenant_locks
    select distinct p_job, tenant_id from jsonb_to_recordset(items) i (tenant_id text)
    where tenant_id is not null order by 2
    on conflict (job, tenant) do update set tenant = excluded.tenant;

    -- Storing a one-off that has fired again, unchanged, adds nothing.
    select tenant_id, kept + added as total into too_many
    from (
        select tenant_id, count(*) as added
        from jsonb_to_recordset(items) i (tenant_id text, key text, timing jsonb)
        where tenant_id is not null and (
            select true from pgsched._schedules s
            where s.job = p_job and s.tenant_id = i.tenant_id and s.key = i.key and removed is null
                and (wake_at is not null or paused or error is not null or s.timing = i.timing)) is null
        group by tenant_id) new,
    lateral (
        select count(*) as kept from pgsched._schedules s
        where job = p_job and s.tenant_id = new.tenant_id and removed is null
            and (wake_at is not null or paused or error is not null)) stored
    where kept + added > most limit 1;
    if found then
        raise exception 'Job "%": the tenant "%" would have % stored schedules, and max_schedules is %. Remove one first.',
            p_job, too_many.tenant_id, too_many.total, most using errcode = 'PS003';
    end if;
end $$;
