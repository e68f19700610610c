-- Locks: the worker's own row. Whatever it still holds is then recovered by the others.
with removed as (delete from pgsched._workers where id = $worker::text)
select pg_notify('pgsched', 'work')
