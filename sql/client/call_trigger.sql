-- Leaves a request for the workers. Locks: nothing.
select pgsched.trigger(
    $job::text, $key::text, $tenant_id::text, $args::text::jsonb, $scheduled_at::timestamptz) as answer
