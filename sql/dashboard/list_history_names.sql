-- The names that the history has for one job, or for all. Locks: nothing.
select name, per_tenant from pgsched._jobs where $job::text is null or name = $job::text
