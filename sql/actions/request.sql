-- A re-run or a cancellation of exactly the listed ids. Locks: nothing.
select pgsched._request_listed($kind::text, pgsched._first_name($job::text), $key::text, $tenant_id::text,
    $ids::bigint[], $by::text, $reason::text) as id
