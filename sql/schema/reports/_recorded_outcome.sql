-- What the history says of one lane at one instant: one row, or none. It costs one index probe.
-- A null cannot be matched with "=", so each shape of lane has a branch of its own.
create or replace function pgsched._recorded_outcome(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns table (outcome text, run_id bigint, decided boolean, will_retry boolean) language sql stable as $$
    select outcome, run_id, decided, will_retry from (
        select * from pgsched._recorded_outcomes
        where p_key is null and p_tenant is null and schedule_key is null and tenant_id is null
        union all
        select * from pgsched._recorded_outcomes
        where p_key is null and schedule_key is null and tenant_id = p_tenant and p_tenant is not null
        union all
        select * from pgsched._recorded_outcomes
        where p_tenant is null and schedule_key = p_key and tenant_id is null and p_key is not null
        union all
        select * from pgsched._recorded_outcomes
        where schedule_key = p_key and tenant_id = p_tenant and p_key is not null and p_tenant is not null
    ) shapes
    where job = p_job and scheduled_at = p_at
    offset 0
$$;
