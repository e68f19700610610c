-- Keeps a trigger of this transaction to the schedule that has no tenant. Tenants may use its key too.
update pgsched._requests set tenant_id = '', needs_version = 2 where id = $id::bigint and tenant_id is null and key <> ''
