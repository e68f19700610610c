-- Keeps those of this transaction's triggers that have a key and no tenant to the schedule that has
-- none. They would also reach the tenants that use that key. Locks: those requests.
update pgsched._requests set tenant_id = '', needs_version = 2
where id = any ($ids::bigint[]) and tenant_id is null and key <> ''
