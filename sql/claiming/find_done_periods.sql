-- Which of the given lanes, by place, have already succeeded for their period. Locks: nothing.
-- Keeps true: the caller holds those lanes, so the answer cannot change before it runs them.
select place from unnest($jobs::text[], $keys::text[], $tenants::text[], $periods::text[])
    with ordinality l (job, key, tenant, period, place)
where (select true from pgsched._periods p
       where (p.job, p.key, p.tenant, p.period) = (l.job, coalesce(l.key, ''), coalesce(l.tenant, ''), l.period))
