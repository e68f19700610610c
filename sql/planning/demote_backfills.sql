-- Sends the given lanes' backfills that have not started back to waiting, to let a live instant
-- in. A null tenant means all. Locks: the rows it changes; never waits.
update pgsched._occurrences set state = 'waiting', token = token + 1
where ctid = any (array(
    select head.ctid from unnest($jobs::text[], $keys::text[], $tenants::text[]) l (job, key, tenant),
    lateral (
        select ctid from pgsched._occurrences
        where origin = 'backfill' and state <> 'waiting' and attempt = 0 and job = l.job and key = l.key
            and tenant >= coalesce(l.tenant, '') and (l.tenant is null or tenant = l.tenant)
        for update skip locked) head))
