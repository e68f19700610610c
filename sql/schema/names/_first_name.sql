-- The name that a job is stored under, given any of its names.
create or replace function pgsched._first_name(p_name text) returns text
language plpgsql stable strict parallel safe as $$
begin
    return coalesce((select job from pgsched._names where name = p_name), p_name);
end $$;
