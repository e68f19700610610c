-- Each job's policy. Locks: nothing.
select name as job, definition ->> 'policy' as policy from pgsched._jobs where not forgotten
