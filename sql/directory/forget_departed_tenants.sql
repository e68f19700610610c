-- Lanes whose tenants have left the directory no longer count as failing.
-- Locks: the rows it deletes; never waits.
delete from pgsched._failing where ctid = any (array(
    select f.ctid from unnest($jobs::text[], $keys::text[], $tenants::text[]) gone (job, key, tenant), lateral (
        select ctid from pgsched._failing
        where job = gone.job and key = gone.key and tenant = gone.tenant for update skip locked) f))
