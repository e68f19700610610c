-- Locks: nothing.
select key, nullif(tenant, '') as tenant_id from pgsched._occurrences where id = $id::bigint
