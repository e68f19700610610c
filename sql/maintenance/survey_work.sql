-- See the function. Locks: nothing.
select * from pgsched._survey($worker::text, $now::timestamptz)
