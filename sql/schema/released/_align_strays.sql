-- What workers of schema 1 call when _survey reports strays.
create or replace function pgsched._align_strays() returns integer language plpgsql as $$
begin
    return pgsched._follow_pauses(null);
end $$;
