-- Marks requests that this transaction has locked as carried out, and wakes the workers.
with closed as (
    update pgsched._requests set done_at = clock_timestamp(), planned = $planned::bigint, error = null
    where id = any ($ids::bigint[])
)
select pg_notify('pgsched', 'work')
