-- Whether a tenant is paused in the declared schedule of one of some jobs, or was at an instant.
-- A pause made by pause_after_failures does not excuse the instants that led to it.
create or replace function pgsched._tenant_is_paused(p_jobs text[], p_tenant text, p_at timestamptz)
returns boolean language sql stable as $$
    select exists (
        select from pgsched._paused_tenants
        where job = any (p_jobs) and key = '' and tenant = p_tenant
            and (resumed_at is null or p_at between paused_at and resumed_at)
            and (reason is not null and p_at < paused_at) is not true)
$$;
