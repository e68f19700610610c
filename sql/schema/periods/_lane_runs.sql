-- The history of one lane at one instant. As in _recorded_outcome, each shape of lane has a branch.
create or replace function pgsched._lane_runs(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns setof pgsched.runs language sql stable as $$
    select * from (
        select * from pgsched.runs
        where p_key is null and p_tenant is null and schedule_key is null and tenant_id is null
        union all
        select * from pgsched.runs where p_key is null and schedule_key is null and tenant_id = p_tenant
        union all
        select * from pgsched.runs where p_tenant is null and schedule_key = p_key and tenant_id is null
        union all
        select * from pgsched.runs where schedule_key = p_key and tenant_id = p_tenant
    ) shapes
    where job = any (pgsched._all_names(p_job)) and scheduled_at = p_at
$$;
