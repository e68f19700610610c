-- The name that a job is shown under, given any of its names.
create or replace function pgsched._current_name(p_name text) returns text
language plpgsql stable strict parallel safe as $$
begin
    return coalesce((
        select j.current_name from pgsched._names n join pgsched._jobs j on j.name = n.job
        where n.name = p_name), p_name);
end $$;
