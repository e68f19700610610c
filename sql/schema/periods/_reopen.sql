-- Reopens a period, and gives for how many lanes. A null filter means all, and '' none.
-- Locks: those rows of _periods. Workers write such a row only while its period is open.
-- Keeps true: no occurrence has two idempotency keys, because none of the period may be live.
create or replace function pgsched._reopen(job text, period text, key text, tenant_id text)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = job);
    live bigint;
    reopened bigint;
begin
    select o.id into live from pgsched._occurrences o
    where o.job = job and (o.state = 'pending' or o.state = 'running' or o.state = 'waiting')
        and (tenant_id is null or o.tenant = tenant_id)
        and (key is null or o.key = key or (is_shared and o.tenant <> ''))
        and pgsched._counts_for(period, o.period, o.scheduled_at, o.time_zone)
    limit 1;
    if found then
        raise exception 'Job "%": % cannot be reopened while its occurrence % is waiting or running. Wait for that to end, or cancel it.',
            job, period, live using errcode = 'PS003';
    end if;
    update pgsched._periods p set is_open = true, reopened_at = clock_timestamp(), times_reopened = p.times_reopened + 1
    from pgsched._matching_periods(job, period, key, tenant_id) m
    where (p.job, p.tenant, p.period, p.key) = (m.job, m.tenant, m.period, m.key) and not p.is_open;
    get diagnostics reopened = row_count;
    return reopened;
end $$;
