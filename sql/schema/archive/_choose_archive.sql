-- Makes a table the archive of the whole database, or with '' leaves it none. Gives the name of the
-- archive that this replaces, if any. Locks: the choice of archive.
create or replace function pgsched._choose_archive(p_name text) returns text language plpgsql as $$
declare
    parts name[] := parse_ident(nullif(p_name, ''));
    replaced text;
begin
    if cardinality(parts) = 1 then
        parts := coalesce(
            (select nspname from pg_class c join pg_namespace n on n.oid = c.relnamespace
             where c.oid = to_regclass(p_name)), current_schema(), 'public') || parts;
    end if;
    perform pg_advisory_xact_lock(hashtext('pgsched.archive'), 0);
    update pgsched._archives set is_current = false, problem = null
    where is_current and array[schema_name, table_name] is distinct from parts
    returning format('%I.%I', schema_name, table_name) into replaced;
    insert into pgsched._archives (schema_name, table_name, is_current)
    select parts[1], parts[2], true
    where parts is not null and not exists (select from pgsched._archives where is_current)
    on conflict (schema_name, table_name) do update set is_current = true;
    return replaced;
end $$;
