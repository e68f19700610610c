-- The heartbeat. Gives no row to a worker that has been declared dead.
-- Locks: the worker's own row. Keeps true: a gap in the heartbeats resets unbroken_since.
update pgsched._workers
set seen_at = clock_timestamp(), unbroken_since = case
    when seen_at < clock_timestamp() - pgsched._two_missed_beats() then clock_timestamp() else unbroken_since end
where id = $worker::text
returning extract(epoch from seen_at)::float8 as now
