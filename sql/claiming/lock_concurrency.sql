-- Locks: which runs of a job are under way, for a later statement to read and add to.
select pg_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext($job::text))
