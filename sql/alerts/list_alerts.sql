-- The newest alerts. Unless $all, those that are open or not delivered. Locks: nothing.
select * from pgsched.alerts
where ($job::text is null or first_name = pgsched._first_name($job::text))
    and ($all::boolean or resolved_at is null or not delivered)
order by id desc limit $most::integer
