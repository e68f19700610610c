-- Takes a tenant out of the rows that list many. Locks: the rows it changes.
create or replace function pgsched._erase_from_lists(p_tenant text) returns void language plpgsql as $$
begin
    -- The row stays even if it is then empty: it still wakes a follower that waits for every tenant.
    update pgsched._upstream_endings set tenants = array_remove(tenants, p_tenant) where p_tenant = any (tenants);
    delete from pgsched._questions
    where question -> 'ids' ? p_tenant or question #>> '{asked,tenant_id}' = p_tenant;
    perform pgsched._erase_from_alerts(p_tenant);
end $$;
