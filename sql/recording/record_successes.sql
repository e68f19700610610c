-- See the function, which says what it locks and keeps true.
select * from pgsched._succeed(
    $ids::bigint[], $tokens::integer[], $starts::float8[], $seconds::float8[],
    $correlation_ids::text[], $trace_ids::text[], $results::text[])
