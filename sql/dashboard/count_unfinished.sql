-- A job's occurrences, by instant and state. Locks: nothing.
select scheduled_at, state, count(*) as occurrences from pgsched._occurrences
where job = $job::text and (state = 'pending' or state = 'running' or state = 'waiting')
group by scheduled_at, state
