-- Leaves a request for the workers. Locks: nothing.
select pgsched.backfill(
    $job::text, $since::timestamptz, $until::timestamptz, $key::text, $tenant_id::text, $force::boolean
) as answer
