-- Lifts one hold or timed pause of a job, and leaves every other pause alone. Gives no row if it has
-- ended already. Locks: its schedules.
select pgsched._resume(job, key, tenant_id, made_with, null) from pgsched._pauses
where id = $id::bigint and job = $job::text
