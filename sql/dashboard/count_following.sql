-- The instants of another job that a follower's lanes wait for, oldest first. Locks: nothing.
select upstream_job, upstream_scheduled_at, for_every_tenant, count(*) as lanes
from pgsched.waits where first_name = (select pgsched._first_name($job::text))
group by 1, 2, 3 order by 2 limit $most::integer
