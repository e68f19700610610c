-- The schema version whose code understands an object of options, given those that schema 1 knew.
-- A new option is stored only when it is used, so its mere presence asks for the guard.
create or replace function pgsched._options_need(options jsonb, known text[]) returns integer
language sql immutable
return case when jsonb_typeof(options) is distinct from 'object' then 1
            when options - known = '{}' then 1 else 2 end;
