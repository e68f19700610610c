-- Locks: nothing.
select exists (select from pgsched._signed_out where session = $session::text) as found
