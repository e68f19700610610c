-- Locks: the manifests and the choice of definitions in force.
select pg_advisory_xact_lock(hashtext('pgsched.definitions'), 0)
