-- The open alerts of one job or of all, newest first. Locks: nothing.
select *, count(*) over () as total, checked_at < statement_timestamp() - interval '5 minutes' as unwatched
from pgsched.alerts
where resolved_at is null and ($job::text is null or first_name = (select pgsched._first_name($job::text)))
order by id desc limit $most::integer
