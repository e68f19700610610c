-- Locks: nothing.
select exists (select from pgsched._pages where job = $job::text) as found
