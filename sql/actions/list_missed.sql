-- What a job reports as missed: one-offs that did not run, and instants that left tenants out.
-- Locks: nothing.
select run_id, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, true as one_off
from pgsched._reported_one_offs where job = (select pgsched._first_name($job::text))
union all
select run_id, null, null, scheduled_at, false from pgsched._expired_instants e
where job = (select pgsched._first_name($job::text))
    and (select true from pgsched._dismissed where run_id = e.run_id) is null
