-- Removes the workers that have been silent for their lease and $margin seconds more.
-- Locks: the rows it deletes; never waits.
-- Keeps true: only a worker whose own heartbeats were unbroken all that time may judge, so an
-- outage of the database declares nobody dead.
delete from pgsched._workers where ctid = any (array(
    select dead.ctid from pgsched._workers dead, pgsched._workers me,
        coalesce($now::timestamptz, clock_timestamp()) moment
    where me.id = $worker::text and dead.id <> me.id
        and dead.seen_at + dead.lease + make_interval(secs => $margin::float8) <= moment
        and me.unbroken_since + dead.lease <= moment
        and me.seen_at > clock_timestamp() - pgsched._two_missed_beats()
    for update of dead skip locked))
returning id
