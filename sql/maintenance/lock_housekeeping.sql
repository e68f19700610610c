-- Locks: retention, so that one worker at a time does it; never waits.
select pg_try_advisory_xact_lock(hashtext('pgsched.housekeeping'), 0) as locked
