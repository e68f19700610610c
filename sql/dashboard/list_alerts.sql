-- A page of the alerts of one job or of all: the open ones, then the rest, newest first. Locks: nothing.
with chosen as not materialized (
    select *, checked_at < statement_timestamp() - interval '5 minutes' as unwatched from pgsched.alerts
    where ($job::text is null or first_name = (select pgsched._first_name($job::text)))
        and ($before::timestamptz is null or opened_at < $before::timestamptz))
select * from (
    select * from chosen where resolved_at is null
    union all
    (select * from chosen where resolved_at is not null order by id desc limit $most::integer + $skip::integer)) alerts
order by resolved_at is not null, id desc limit $most::integer offset $skip::integer
