-- Locks: nothing.
select version, oldest_code from pgsched._schema
