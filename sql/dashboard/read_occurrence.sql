-- An occurrence that is not finished, with the progress that it last saved. Locks: nothing.
select * from pgsched.occurrences where id = $id::bigint
