-- A row's paused_by with one more pause. If the row was paused before pauses had names, that pause is
-- kept under a name that no filter has.
create or replace function pgsched._with_pause(paused_by text[], was_paused boolean, name text) returns text[]
language sql immutable
return array_remove(case when was_paused then coalesce(paused_by, '{unnamed}') else '{}' end, name) || name;
