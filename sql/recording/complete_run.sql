-- See the function, which says what it locks and keeps true.
select pgsched._complete(
    $id::bigint, $token::integer, $start::float8, $correlation_id::text, $trace_id::text, $period::text
)::text as done
