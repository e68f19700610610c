-- Some failed runs by their ids. A lane may be failing by a run that a worker of an earlier release
-- has deleted. Locks: nothing.
with kept as materialized (
    select id as run_id, tenant_id, schedule_key, scheduled_at, attempt, error_code, error
    from pgsched.runs where id = any ($ids::bigint[]))
select * from kept
union all
select run_id, tenant_id, schedule_key, scheduled_at, null, null, null from pgsched.failing
where (select count(*) from kept) < cardinality($ids::bigint[])
    and first_name = (select pgsched._first_name($job::text))
    and run_id = any ($ids::bigint[]) and run_id not in (select run_id from kept)
