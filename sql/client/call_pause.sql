-- See the function, which says what it locks.
select pgsched.pause($job::text, $key::text, $tenant_id::text) as answer
