-- Notes on a follower's oldest wait that is awake why its waits cannot be decided, for job_status.
-- Whatever next decides that wait clears the note. Locks: that wait; never waits.
update pgsched._waits set error = $error::text where id = (
    select id from pgsched._waits where job = $job::text and upstream = $upstream::text and look_at is not null
    order by upstream_at limit 1 for update skip locked)
