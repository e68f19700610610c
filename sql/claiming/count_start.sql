-- Counts one start against a job's rates. Run lock_rate.sql first.
select pgsched._count_starts($worker::text, $job::text, array[coalesce($tenant::text, '')], clock_timestamp())
