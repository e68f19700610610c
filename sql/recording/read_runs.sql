-- Locks: nothing.
select * from pgsched.runs where id = any ($ids::bigint[]) order by id
