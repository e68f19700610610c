-- A job's pending occurrences, by what they wait for. It looks at no more than $sample of them.
-- Locks: nothing.
select waits_for, count(*) as lanes, min(run_at) as first_run_at
from (select run_at, waits_for from pgsched.occurrences
      where first_name = (select pgsched._first_name($job::text)) and state = 'pending'
      limit $sample::integer) sample
group by 1 order by 2 desc, 1
