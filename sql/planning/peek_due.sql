-- See the function. Locks: nothing.
select * from pgsched._peek($manifest::text, $now::timestamptz)
