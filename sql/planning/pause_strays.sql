-- Pauses schedules, which this transaction has locked, that the pause of their job has yet to reach.
update pgsched._schedules set paused = true where id = any ($ids::bigint[])
