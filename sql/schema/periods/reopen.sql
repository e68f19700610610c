-- Lets a period that is done run again, under a new idempotency key. Gives how many lanes it reopened.
-- Locks: those rows of _periods. Workers write such a row only while its period is open.
-- Keeps true: no occurrence has two idempotency keys, because none of the period may be live.
create or replace function pgsched.reopen(
    job text, period text, key text default null, tenant_id text default null, everyone boolean default false,
    "by" text default null, reason text default null
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = job);
    live bigint;
    reopened bigint;
begin
    perform pgsched._check(job, key, tenant_id, null);
    period := pgsched._read_period(job, period);
    if (tenant_id is not null) = coalesce(everyone, false) then
        raise exception 'reopen needs either a tenant_id or everyone => true.' using errcode = 'PS003';
    end if;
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
    update pgsched._periods p set is_open = true, times_reopened = p.times_reopened + 1
    from pgsched._matching_periods(job, period, key, tenant_id) m
    where (p.job, p.tenant, p.period, p.key) = (m.job, m.tenant, m.period, m.key) and not p.is_open;
    get diagnostics reopened = row_count;
    perform pgsched._audit('reopen', job, key, tenant_id, "by", reason,
        jsonb_build_object('period', period, 'count', reopened));
    return reopened;
end $$;

comment on function pgsched.reopen is 'Lets a once_per period run again. Gives how many lanes it reopened.';
