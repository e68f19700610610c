-- Each job's policy. Locks: nothing.
select current_name as job, definition ->> 'policy' as policy from pgsched._jobs where not forgotten
