-- The rows of one period that the filters of reopen select. A null filter selects all. Where a tenant's
-- keys share their periods, a tenant is selected with all its keys or with none.
create or replace function pgsched._matching_periods(p_job text, p_period text, p_key text, p_tenant text)
returns setof pgsched._periods language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = p_job);
begin
    return query
    select * from pgsched._periods p
    where job = p_job and period = p_period and (p_tenant is null or tenant = p_tenant) and (
        p_key is null or key = p_key or (is_shared and tenant <> '' and (p_tenant is not null or exists (
            select from pgsched._periods
            where job = p_job and tenant = p.tenant and period = p_period and key = p_key))));
end $$;
