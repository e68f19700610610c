-- How many more starts a job's rates allow now, and when they may allow more. It gives null if no
-- rate applies. p_tenant is null for the rates over all tenants. "spacing" is the time for each start.
create or replace function pgsched._rate_room(p_job text, p_tenant text, p_now timestamptz)
returns table (room bigint, frees_at timestamptz, spacing interval) language sql stable as $$
    select min(greatest(rule.starts - used.starts, 0)),
        max(least(used.first, p_now) + rule.per) filter (where used.starts >= rule.starts),
        max(rule.per / rule.starts)
    from pgsched._rate_rules rule, lateral (
        select coalesce(sum(starts), 0) as starts, min(at) as first from pgsched._rate_starts
        where name = rule.name and scope = coalesce('tenant ' || p_tenant, '') and at >= p_now - rule.per) used
    where rule.job = p_job and rule.per_tenant = (p_tenant is not null)
$$;
