-- Some of what a job is running now, longest first. Locks: nothing.
select * from pgsched.occurrences where job = $job::text and state = 'running'
order by started_at limit $most::integer
