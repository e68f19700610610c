-- The slow part of _is_readable, which a UTF8 database never reaches.
create or replace function pgsched._converts_to_utf8(value text) returns boolean
language plpgsql stable strict as $$
begin
    perform convert_to(value, 'UTF8');
    return true;
exception when character_not_in_repertoire or untranslatable_character then
    return false;
end $$;
