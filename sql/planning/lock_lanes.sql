-- Locks: a job's lanes, against other fan-outs, promotions and cancellations.
select pg_advisory_xact_lock(hashtext('pgsched.lanes'), hashtext($job::text))
