-- See the function, which says what it locks and keeps true.
select * from pgsched._claim($worker::text, $manifest::text, $slots::integer, $after::text, $now::timestamptz)
