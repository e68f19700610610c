-- Whether a lane's instant has started before: 'succeeded', 'started', or null. '' stands for none.
create or replace function pgsched._early_outcome(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    names text[] := pgsched._all_names(p_job);
begin
    return (
        select case bool_or(outcome = 'succeeded') when true then 'succeeded' when false then 'started' end
        from (
            select * from pgsched._keyed_runs(p_job, nullif(p_key, ''), nullif(p_tenant, ''), p_at, p_at)
            union all
            select * from pgsched.runs
            where p_key = '' and job = any (names) and scheduled_at = p_at and tenant_id = p_tenant
                and schedule_key is null
            union all
            select * from pgsched.runs
            where p_key = '' and p_tenant = '' and job = any (names) and scheduled_at = p_at and tenant_id is null
                and schedule_key is null) lane
        where started_at is not null);
end $$;
