-- Whether a schedule has had an instant after p_at that was planned on time. Without a tenant, that of
-- any tenant counts. Each "order by" names the index that holds only this schedule's runs.
create or replace function pgsched._ran_on_time_after(p_names text[], p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    return exists (
        select from (
            select r.* from unnest(p_names) each_name, lateral (
                select origin, outcome, scheduled_at from pgsched.runs
                where job = each_name and schedule_key is null and scheduled_at > p_at
                order by scheduled_at offset 0) r
            where p_key is null
            union all
            select origin, outcome, scheduled_at
            from pgsched._keyed_runs(p_names[1], p_key, p_tenant, p_at, 'infinity') where p_key is not null
            union all
            -- The lanes of a keyed fan-out.
            select r.* from unnest(p_names) each_name, lateral (
                select origin, outcome, scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is not null and scheduled_at > p_at
                order by tenant_id, scheduled_at offset 0) r
            where p_tenant is null) later
        where scheduled_at > p_at and origin = 'schedule' and outcome <> 'missed');
end $$;
