-- A tenant's row of the default directory. Locks: nothing.
select * from pgsched.tenants where id = $tenant_id::text
