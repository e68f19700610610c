-- Sends the lanes' backfills that have not started back to waiting, to let a live instant in.
-- Locks: the rows it changes; never waits.
update pgsched._occurrences set state = 'waiting', token = token + 1, takes_turns = false
where ctid = any (array(
    select head.ctid from ({{lanes}} offset 0) l, lateral (
        select ctid from pgsched._occurrences
        where origin = 'backfill' and state <> 'waiting' and attempt + 0 = 0
            and job = l.job and key = l.key and tenant = l.tenant
        for update skip locked) head))
