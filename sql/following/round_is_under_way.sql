-- Whether a lane of a round is running, or still to be planned. Locks: nothing.
select exists (select from pgsched._unfinished where job = $upstream::text and state = 'running' and {{in_round}})
    or exists (
        select from (select job, nullif(key, '') as schedule_key, scheduled_at, time_zone from pgsched._pages) pages
        where job = $upstream::text and {{in_round}}) as found
