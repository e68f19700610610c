-- Those of an instant's failed runs that are their lane's row of pgsched.outcomes. That view would
-- read every run of the instant, so this asks its two parts. Locks: nothing.
select lane.run_id, tenant_id, schedule_key, $at::timestamptz as scheduled_at
from (
    select tenant_id, schedule_key from ({{failures}}) failures
    except
    select tenant_id, schedule_key from pgsched._unfinished
    where job = (select pgsched._first_name($job::text)) and scheduled_at = $at::timestamptz) finished,
(select pgsched._first_name($job::text) as first_name offset 0) named,
lateral (
    select * from pgsched._recorded_outcome(
        named.first_name, schedule_key, tenant_id, $at::timestamptz) offset 0) lane
where lane.outcome = 'failed' and ($upto::bigint is null or lane.run_id <= $upto::bigint)
