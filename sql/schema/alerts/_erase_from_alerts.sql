-- Takes a tenant's id, keys and errors out of every alert. The alerts stay, with their summaries.
-- Locks: the turn to look for problems, so that a look which is under way cannot write the tenant
-- back; and the rows that it changes.
create or replace function pgsched._erase_from_alerts(p_tenant text) returns void language plpgsql as $$
begin
    perform from pgsched._alert_turns where chore = 'watch' for update;
    update pgsched._alerts set detail = null, command = 'pgsched why ' || job, tenants = '{}'
    where p_tenant = any (tenants) or strpos(detail, '"' || p_tenant || '"') > 0;
end $$;
