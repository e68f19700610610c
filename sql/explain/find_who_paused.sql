-- Who made each of a lane's pauses, where the audit says. One call writes the pause and then its row
-- of the audit. The key '' is the declared schedule. Locks: nothing.
select start, actor, reason
from unnest($starts::timestamptz[]) start, lateral (
    select actor, reason, details from pgsched.audit
    where at between start and start + interval '1 minute' and action = 'pause'
        and job = any (pgsched._all_names($job::text))
        and coalesce(schedule_key, case when details ? 'declared' then '' end, $key::text) = $key::text
        and (tenant_id is null or tenant_id = $tenant_id::text)
    order by at limit 1) entry
where not details ? 'automatic'
