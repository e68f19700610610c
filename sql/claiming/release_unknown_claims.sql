-- Hands back what a worker has claimed and does not know of, because the reply was lost.
-- Locks: the rows it changes; never waits. Keeps true: a start that never happened is not counted.
with unknown as (
    select ctid, recoverable, cancelled from pgsched._occurrences
    where state = 'running' and worker = $worker::text and id <> all ($held::bigint[])
    for update skip locked
), released as (
    update pgsched._occurrences
    set state = 'pending', worker = null, started_at = null, token = token + 1, attempt = attempt - 1
    where ctid = any (array(select ctid from unknown where recoverable and not cancelled))
    returning id
)
select (select count(*) from released) + (
    select count(*) from pgsched._drop(
        array(select ctid from unknown where not recoverable and not cancelled), 'missed',
        'The connection was lost as it was starting.')) + (
    select count(*) from pgsched._drop(
        array(select ctid from unknown where cancelled), 'cancelled', 'Cancelled on request.')) as released
