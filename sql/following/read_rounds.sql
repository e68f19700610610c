-- The instants that a job has taken for the rounds near a period. Locks: nothing.
select wall, scheduled_at from pgsched._rounds
where job = $job::text
    and wall between ($since::timestamptz - pgsched._longest_round()) at time zone 'UTC'
        and ($until::timestamptz + pgsched._longest_round()) at time zone 'UTC'
order by wall
