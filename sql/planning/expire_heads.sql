-- Ends the lanes' occurrences that have expired, so that they do not keep the next instant out.
-- Locks: the rows it ends; never waits.
select id from pgsched._expire(array(
    select head.ctid from ({{lanes}} offset 0) l, lateral (
        select ctid from pgsched._occurrences
        where job = l.job and key = l.key and tenant = l.tenant and state <> 'waiting' and exclusive
            and attempt + 0 = 0 and expires_at <= $now::timestamptz
        for update skip locked) head
    where l.expires_at is not null)) id
