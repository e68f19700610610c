-- An actor or a reason without the space around it, or null if it is blank.
create or replace function pgsched._audit_text(p_text text, p_field text, p_most integer) returns text
language plpgsql as $$
declare
    trimmed text := nullif(btrim(p_text, E' \t\r\n'), '');
    characters integer;
begin
    if trimmed is null then
        return null;
    elsif not pgsched._is_readable(trimmed) then
        raise exception '% holds bytes that are not UTF-8. Send it as UTF-8.', p_field using errcode = 'PS003';
    end if;
    characters := length(convert_to(trimmed, 'UTF8'), 'UTF8');  -- a SQL_ASCII database would count bytes
    if characters > p_most then
        raise exception '% has % characters, and the limit is %. Shorten it.', p_field, characters, p_most
            using errcode = 'PS003';
    end if;
    return trimmed;
end $$;
