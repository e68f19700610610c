-- A job's failing lanes. Locks: nothing.
select run_id, tenant_id, schedule_key, scheduled_at from pgsched.failing
where first_name = (select pgsched._first_name($job::text))
