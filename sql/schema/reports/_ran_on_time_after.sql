-- Whether a schedule has had an instant after p_at that was planned on time. Without a tenant, that of
-- any tenant counts. Each "order by" names the index that holds only this schedule's runs.
create or replace function pgsched._ran_on_time_after(p_names text[], p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    each_name text;
begin
    foreach each_name in array p_names loop
        if p_key is null then
            perform from pgsched.runs
            where job = each_name and schedule_key is null and scheduled_at > p_at
                and origin = 'schedule' and outcome <> 'missed'
            order by scheduled_at limit 1;
        else
            -- The lanes of a keyed fan-out are searched only if the schedule has no tenant.
            perform from (
                (select origin, outcome from pgsched.runs
                 where job = each_name and schedule_key = p_key and tenant_id is null and scheduled_at > p_at
                     and p_tenant is null
                 order by tenant_id, scheduled_at)
                union all
                (select origin, outcome from pgsched.runs
                 where job = each_name and schedule_key = p_key and tenant_id is not null and scheduled_at > p_at
                     and p_tenant is null
                 order by tenant_id, scheduled_at)
                union all
                (select origin, outcome from pgsched.runs
                 where job = each_name and schedule_key = p_key and tenant_id = p_tenant and scheduled_at > p_at
                 order by scheduled_at)) later
            where origin = 'schedule' and outcome <> 'missed' limit 1;
        end if;
        if found then
            return true;
        end if;
    end loop;
    return false;
end $$;
