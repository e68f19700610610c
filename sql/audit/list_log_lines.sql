-- What was kept of one run's log. Locks: nothing.
select run_id, at, level, logger, message, line from pgsched.run_logs where run_id = $run_id::bigint order by line
