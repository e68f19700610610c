-- Some of a job's occurrences, for one tenant or all: those that have run longest, then a few that
-- have not started. Locks: nothing.
with chosen as not materialized (
    select * from pgsched.occurrences
    where first_name = (select pgsched._first_name($job::text))
        and ($tenant_id::text is null or tenant_id = $tenant_id::text))
(select * from chosen where state = 'running' order by started_at limit $most::integer)
union all (
    (select * from chosen where state = 'pending' limit $most::integer)
    union all
    (select * from chosen where state = 'waiting' limit $most::integer)
    limit $most::integer)
