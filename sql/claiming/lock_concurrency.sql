-- Locks: a job's count of runs, for a later statement to read and add to.
select pg_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext($job::text))
