-- Those of some tenants that are skipped-upstream in a round only because they raised Skip further up
-- the chain. Locks: nothing.
select tenant_id from (
    select distinct tenant_id, scheduled_at from pgsched.runs
    where {{in_round}} and outcome = 'skipped-upstream' and tenant_id = any ($tenants::text[])) lanes
group by tenant_id having bool_and(pgsched._follows_a_skip($upstream::text, tenant_id, scheduled_at))
