-- Hands back what a worker has claimed and will not start: the reply was lost, or it was claimed ahead
-- in vain. Gives also the runs that it wrote, and how many rows it had to leave, as they were locked.
-- Locks: the rows it changes; never waits. Keeps true: a start that never happened is not counted.
with found as materialized (
    select id, token from pgsched._occurrences
    where state = 'running' and worker = $worker::text and id <> all ($held::bigint[])
), unknown as materialized (
    select o.* from found, lateral (
        select ctid, recoverable, cancelled from pgsched._occurrences
        where id = found.id and token = found.token for update skip locked) o
), released as (
    update pgsched._occurrences
    set state = 'pending', worker = null, started_at = null, token = token + 1, attempt = attempt - 1
    where ctid = any (array(select ctid from unknown where recoverable and not cancelled))
    returning id
)
select (select count(*) from released) as released,
    array(
        select id from pgsched._drop(
            array(select ctid from unknown where not recoverable and not cancelled), 'missed',
            'The connection was lost as it was starting.')
        union all
        select id from pgsched._drop(
            array(select ctid from unknown where cancelled), 'cancelled', 'Cancelled on request.')) as runs,
    (select count(*) from found) - (select count(*) from unknown) as locked
