-- Marks triggers of one lane each, which this transaction has locked, as carried out, and wakes the workers.
with closed as (
    update pgsched._requests set done_at = clock_timestamp(), planned = 1, error = null
    where id = any ($ids::bigint[])
)
select pg_notify('pgsched', 'work')
