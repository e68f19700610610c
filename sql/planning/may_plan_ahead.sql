-- Whether an instant may be planned ahead. Such a plan takes the instant for the present, so one that
-- has come, after a freeze or a jump of the clock, must be left for its lateness to be judged.
-- Locks: the definitions in force, against a change; never waits.
select clock_timestamp() < $instant::timestamptz
    and pg_try_advisory_xact_lock_shared(hashtext('pgsched.definitions'), 0) as answer
