-- Notes, for job_status, why a job's pages cannot go on. The note goes when its page is done.
-- Locks: one page; never waits.
update pgsched._pages set error = $error::text
where id = (select id from pgsched._pages where job = $job::text and listed = $listed::boolean
            order by turn, scheduled_at, id limit 1 for update skip locked)
