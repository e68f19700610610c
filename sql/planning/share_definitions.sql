-- Locks: the definitions in force, against a change; never waits.
select pg_try_advisory_xact_lock_shared(hashtext('pgsched.definitions'), 0) as locked
