-- Locks: nothing.
select name from pgsched._jobs where not forgotten
