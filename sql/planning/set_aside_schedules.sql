-- Leaves schedules to be planned one to a transaction. Locks: those it changes; never waits.
update pgsched._schedules set fans_out = true
where ctid = any (array(
    select ctid from pgsched._schedules where id = any ($ids::bigint[]) for update skip locked))
