-- What keeps paused the lanes that a filter selects. A null filter means all, and '' none. For the
-- whole job, that leaves out the schedules which only follow it. Locks: nothing.
select id, kind, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, automatic, hold,
    case when kind = 'job' and name like '[%' then pgsched._current_filter(name)::jsonb ->> 0 end as pattern
from pgsched._pauses_in_force
where job = (select pgsched._first_name($job::text)) and case
    when $key::text is null and $tenant_id::text is null then own or kind = 'job'
    else ($key::text is null or key = $key::text)
        -- A condition with no tenant is for every tenant. The declared schedule is one, whatever its tenants.
        and coalesce(tenant, case when key = '' then '' end) = $tenant_id::text end
order by tenant, key
