-- The given rows of the history, as each job's ids. Locks: nothing.
select job, array_agg(id order by id) as ids
from pgsched.runs where id = any ($ids::bigint[])
group by job
