-- Ends this worker's turn at a chore, if it still has it. The next may start after $seconds.
-- Locks: the chore's row.
update pgsched._alert_turns
set worker = null, until = clock_timestamp() + make_interval(secs => $seconds::float8)
where chore = $chore::text and worker = $worker::text
