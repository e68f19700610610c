-- The instants that a job has taken for the rounds near a period. Locks: nothing.
select wall, scheduled_at from pgsched._rounds
where job = $job::text
    and wall between timezone('UTC', $since::timestamptz - pgsched._longest_round())
        and timezone('UTC', $until::timestamptz + pgsched._longest_round())
order by wall
