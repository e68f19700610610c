-- All the names of a job, oldest first, given any of them. Its history is the runs under these.
-- Views call it, so it has its owner's rights: their readers may have none on the tables.
create or replace function pgsched._all_names(p_name text) returns text[]
language plpgsql stable strict parallel safe cost 10
security definer set search_path = pg_catalog, pg_temp as $$
declare
    first_name text := (select job from pgsched._names where name = p_name);
begin
    if first_name is null then
        return array[p_name];
    end if;
    return array(select name from pgsched._names where job = first_name order by name <> job, id);
end $$;
