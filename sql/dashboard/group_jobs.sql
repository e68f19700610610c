-- The names of the jobs that hold a text, by state. Locks: nothing.
select state, array_agg(job order by job) as jobs from pgsched.job_status
where strpos(job, $text::text) > 0
group by state
