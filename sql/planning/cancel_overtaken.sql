-- Cancels the part of a request, just carried out, that a later and narrower stop covers.
-- Locks: nothing that this transaction has not written.
with later as materialized (
    select jsonb_object_agg(pgsched._filter(key, tenant_id), id) as stops from pgsched._requests
    where id > $id::bigint and job = $job::text and kind in ('cancel', 'unschedule')
)
select id from pgsched._drop(
    array(select o.ctid from later, pgsched._occurrences o
          where request_id = $id::bigint and pgsched._covering(stops, key, tenant) is not null),
    'cancelled', 'Cancelled on request.')
where (select stops is not null from later)
