-- Whether a lane has a decided instant after the given one. An attempt that will be tried again
-- has decided nothing yet.
-- It steps from instant to instant, so the size of a fan-out does not matter.
create or replace function pgsched._has_newer_decision(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable as $$
declare
    names text[] := pgsched._all_names(p_job);
    instant timestamptz := p_at;
begin
    loop
        if p_key is null then
            select min((
                select min(scheduled_at) from pgsched.runs where job = each_name and scheduled_at > instant))
            into instant from unnest(names) each_name;
        elsif p_tenant is null then
            select min((
                select scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is null and scheduled_at > instant
                order by tenant_id, scheduled_at limit 1))
            into instant from unnest(names) each_name;
        else
            select min((
                select min(scheduled_at) from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id = p_tenant and scheduled_at > instant))
            into instant from unnest(names) each_name;
        end if;
        if instant is null or pgsched._instant_order(instant) < pgsched._instant_order(p_at) then
            return false;
        elsif exists (
            select from pgsched._recorded_outcome(p_job, p_key, p_tenant, instant) where decided and not will_retry)
        then
            return true;
        end if;
    end loop;
end $$;
