-- What a job's pending occurrences wait for: a value of waits_for, "deferral", or null for anything
-- else. It looks at no more than $sample of them. Locks: nothing.
select coalesce(waits_for, case when attempt > 0 and run_at > statement_timestamp() and (
        select outcome = 'deferred' from pgsched.runs
        where occurrence_id = o.id and attempt = o.attempt limit 1) then 'deferral' end) as waits_for,
    count(*) as lanes, min(run_at) as first_run_at
from (select id, attempt, run_at, waits_for from pgsched.occurrences
      where job = $job::text and state = 'pending' limit $sample::integer) o
group by 1 order by 2 desc, 1
