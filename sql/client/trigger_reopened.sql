-- Asks for a run of each lane in which a period is open again, under the key and for the instant that
-- last succeeded. A tenant whose keys share their periods gets one run. Locks: nothing.
select pgsched.trigger(
    job, nullif(key, ''), nullif(tenant, ''), period => period, by => $by::text, reason => $reason::text,
    scheduled_at => case when scheduled_at <= clock_timestamp() then scheduled_at end) as id
from (
    select distinct on (tenant, case when tenant = '' or not j.once_per_tenant then key end) p.*
    from pgsched._matching_periods($job::text, $period::text, $key::text, $tenant_id::text) p
    join pgsched._jobs j on j.name = p.job
    order by tenant, case when tenant = '' or not j.once_per_tenant then key end, done_at desc nulls last) lanes
where is_open
