-- Notes why a schedule could not be planned, and backs off: from 1 s to 10 s as the fault lasts.
-- Locks: that schedule; never waits. Keeps true: its checkpoint stays where it is.
update pgsched._schedules
set error = $error::text, wake_at = coalesce($now::timestamptz, clock_timestamp()) + least(
    interval '10 s', greatest(interval '1 s', (clock_timestamp() - next_due_at) / 4))
where ctid = any (array(
    select ctid from pgsched._schedules
    where id = $id::bigint and checkpoint = $checkpoint::timestamptz for update skip locked))
