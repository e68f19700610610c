-- The name of a pause, as _pause_filter gives it, with the current name of its job.
create or replace function pgsched._current_filter(made_with text) returns text language sql stable
return case when made_with like '[%'
    then jsonb_set(made_with::jsonb, '{0}', to_jsonb(pgsched._current_name(made_with::jsonb ->> 0)))::text
    else made_with end;
