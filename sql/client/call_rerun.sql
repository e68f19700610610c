-- Leaves a request for the workers. Locks: nothing.
select pgsched.rerun($job::text, $since::timestamptz, $until::timestamptz, $tenant_id::text) as answer
