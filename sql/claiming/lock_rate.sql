-- Locks: the count of starts of a job's rate, for a later statement to read and add to; never waits.
-- Gives no row if no worker has declared the job with a rate.
select pgsched._lock_rate(rate_name) as locked from pgsched._jobs
where name = $job::text and rate_name is not null
