-- Each job's current name, and all that it has had. Locks: nothing.
select current_name as name, pgsched._all_names(name) as names from pgsched._jobs where not forgotten
