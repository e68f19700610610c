-- How many runs of a job are running, and how many have yet to start. Locks: nothing.
select count(*) filter (where state = 'running') as running, count(*) filter (where state <> 'running') as waiting
from pgsched._unfinished where job = (select pgsched._first_name($job::text))
