-- Locks: a rate's count of starts, for a later statement to read and add to; never waits.
create or replace function pgsched._lock_rate(p_name text) returns boolean language sql
return pg_try_advisory_xact_lock(hashtext('pgsched.rate'), hashtext(p_name));
