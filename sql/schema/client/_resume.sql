-- Resumes what a filter selects of one job, and gives how many schedules and tenants that was.
-- With p_made_with it lifts only the pause that was made with that filter, and what another pause also
-- covers stays paused. Without, it lifts every pause within the filter.
-- With p_since, that was the pause's last moment: the instants after it are owed.
create or replace function pgsched._resume(
    p_job text, p_key text, p_tenant text, p_made_with text, p_since timestamptz
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    whole_job boolean := p_key is null and p_tenant is null;
    job_is_paused boolean;
    resumed bigint[];
    settled timestamptz[];
    schedules bigint;
    tenants bigint;
begin
    with lifted as (
        delete from pgsched._pauses
        where job = p_job and coalesce(made_with = p_made_with, true)
            and (p_key is null or key = p_key) and (p_tenant is null or tenant_id = p_tenant)
        returning hold
    )
    insert into pgsched._unparking (job) select p_job from lifted where hold limit 1;
    if found then
        perform pg_notify('pgsched', 'stop'), pg_notify('pgsched', 'work');
    end if;

    if whole_job then
        update pgsched._jobs set paused_by = array_remove(paused_by, p_made_with)
        where name = p_job and p_made_with = any (paused_by);
        update pgsched._jobs
        set paused = false, paused_by = null, toggled_at = coalesce(p_since, clock_timestamp())
        where name = p_job and paused and (p_made_with is null or paused_by = '{}');
    end if;
    select paused into job_is_paused from pgsched._jobs where name = p_job;

    -- A schedule whose last own pause is lifted follows its job again.
    if p_made_with is not null and not whole_job then
        update pgsched._schedules
        set paused_by = nullif(array_remove(paused_by, p_made_with), '{}'), follows_job = paused_by = array[p_made_with]
        where job = p_job and (p_key is null or coalesce(key, '') = p_key) and (p_tenant is null or tenant_id = p_tenant)
            and p_made_with = any (paused_by) and removed is null;
    end if;
    with changed as (
        update pgsched._schedules
        set paused = false, follows_job = whole_job or p_made_with is not null, paused_by = null, pause_reason = null
        where job = p_job and paused and (p_key is null or coalesce(key, '') = p_key)
            and (p_tenant is null or tenant_id = p_tenant) and removed is null
            and (p_made_with is null or (follows_job and not job_is_paused))
        returning id, timing
    )
    -- This statement still sees each row as it was before the change.
    select array_agg(id) filter (where p_since is not null),
        array_agg((select checkpoint from pgsched._schedules s where s.id = changed.id)) filter (where p_since is not null),
        count(timing)
    into resumed, settled, schedules from changed;
    perform pgsched._resumed_since(id, checkpoint, p_since) from unnest(resumed, settled) r (id, checkpoint);

    with changed as (
        update pgsched._paused_tenants
        set paused_by = array_remove(paused_by, p_made_with), resumed_at = case
            when p_made_with is null or paused_by = array[p_made_with] then coalesce(p_since, clock_timestamp()) end
        where job = p_job and resumed_at is null and (p_key is null or key = p_key)
            and (p_tenant is null or tenant = p_tenant) and (p_made_with is null or p_made_with = any (paused_by))
        returning resumed_at
    )
    select count(resumed_at) into tenants from changed;
    return pgsched._note_pause(p_job, p_key, p_tenant, 'resumed', schedules + tenants, p_since);
end $$;
