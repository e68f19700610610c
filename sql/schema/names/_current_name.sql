-- The name that a job is shown under, given any of its names.
-- Views call it, so it has its owner's rights: their readers may have none on the tables.
create or replace function pgsched._current_name(p_name text) returns text
language plpgsql stable strict parallel safe
security definer set search_path = pg_catalog, pg_temp as $$
begin
    return coalesce((
        select j.current_name from pgsched._names n join pgsched._jobs j on j.name = n.job
        where n.name = p_name), p_name);
end $$;
