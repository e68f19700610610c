-- The other transactions that are writing to pgsched's tables, or hold rows of them. Locks: nothing.
select distinct virtualtransaction as transaction, pid from pg_locks
where locktype = 'relation' and mode in ('RowShareLock', 'RowExclusiveLock')
    and database = (select oid from pg_database where datname = current_database())
    and relation in (select oid from pg_class where relnamespace = 'pgsched'::regnamespace and relkind = 'r')
    and pid is distinct from pg_backend_pid()
