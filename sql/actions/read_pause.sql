-- One hold or timed pause. Locks: nothing.
select key, tenant_id, hold, until, pgsched._current_filter(made_with)::jsonb ->> 0 as pattern from pgsched._pauses
where id = $id::bigint and job = (select pgsched._first_name($job::text))
