-- Deletes pages that this transaction has locked and planned, and wakes the workers.
with finished as (delete from pgsched._pages where id = any ($ids::bigint[]))
select pg_notify('pgsched', 'work')
