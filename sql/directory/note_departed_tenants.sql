-- A lane does not count as failing while its tenant is out of the directory. It is kept for a week,
-- so that a directory that is being reloaded, or a tenant that is switched off and on, hides nothing.
-- Locks: the rows it changes; never waits.
with changed as materialized (
    select f.*
    from unnest($jobs::text[], $keys::text[], $tenants::text[], $listed::boolean[]) lane (job, key, tenant, listed),
    lateral (
        select ctid as address, departed_at < now() - interval '7 days' and not lane.listed as for_good
        from pgsched._failing
        where job = lane.job and key = lane.key and tenant = lane.tenant
            and (lane.listed = (departed_at is not null) or departed_at < now() - interval '7 days')
        for update skip locked) f
), forgotten as (
    delete from pgsched._failing where ctid = any (array(select address from changed where for_good))
)
update pgsched._failing set departed_at = case when departed_at is null then now() end
where ctid = any (array(select address from changed where for_good is not true))
