-- Locks: nothing.
select max(id) as id from pgsched.runs
