-- Which of the given lanes, by place, have succeeded for their period, or have had it reopened. Where
-- a tenant's keys share their periods, a success under any key counts. Locks: nothing.
-- Keeps true: the caller holds those lanes, and is the only one to run those tenants' keys, so nobody
-- else can succeed for the period before it runs them.
create or replace function pgsched._done_periods(
    p_jobs text[], p_keys text[], p_tenants text[], p_periods text[], p_shared boolean[], p_distinct_jobs text[]
) returns table (place bigint, is_done boolean, times_reopened integer) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    select place, bool_or(not is_open) as is_done,
        coalesce(sum(times_reopened) filter (where l.shares_period or p.key = l.key), 0)::integer as times_reopened
    from (
        select job, coalesce(key, '') as key, coalesce(tenant, '') as tenant, period, shares_period, place,
            shares_period or (tenant is not null and job = any (array(
                select name from pgsched._jobs where name = any (p_distinct_jobs) and once_per_tenant))) as any_key
        from unnest(p_jobs, p_keys, p_tenants, p_periods, p_shared)
            with ordinality given (job, key, tenant, period, shares_period, place)
        offset 0) l,
    lateral (
        select key, is_open, times_reopened from pgsched._periods
        where not l.any_key and (job, tenant, period, key) = (l.job, l.tenant, l.period, l.key)
        union all
        select key, is_open, times_reopened from pgsched._periods
        where l.any_key and (job, tenant, period) = (l.job, l.tenant, l.period)
        offset 0) p
    group by place;
end $$;
