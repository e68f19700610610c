-- Records as missed what has not started by its expires_after, which frees its lane.
-- Locks: the rows it ends; never waits.
select id from pgsched._drop(array(
    select ctid from pgsched._occurrences
    where expires_at < coalesce($now::timestamptz, clock_timestamp()) and attempt = 0
    limit 20000 for update skip locked), 'missed', 'It could not start within expires_after.')
