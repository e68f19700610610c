-- The open alerts of one job or of all, newest first. Locks: nothing.
select *, count(*) over () as total, checked_at < statement_timestamp() - interval '5 minutes' as unwatched
from pgsched.alerts
where resolved_at is null and ($job::text is null or job = any (pgsched._all_names($job::text)))
order by id desc limit $most::integer
