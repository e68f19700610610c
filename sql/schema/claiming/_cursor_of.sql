-- A job's cursor, from the JSON that a worker keeps. Without one, searches start at the beginning.
create or replace function pgsched._cursor_of(p_cursors jsonb, p_job text) returns pgsched._cursor
language sql stable
return row(
    coalesce((p_cursors -> p_job ->> 'run_at')::timestamptz, '-infinity'),
    coalesce((p_cursors -> p_job ->> 'id')::bigint, 0),
    coalesce((p_cursors -> p_job ->> 'started_at')::timestamptz, '-infinity'))::pgsched._cursor;
