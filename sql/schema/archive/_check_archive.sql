-- Why the archive could not keep whole rows of the history, with the fix. Null if it can, or if
-- there is no archive. Locks: the archive's row, the first time that it is usable.
create or replace function pgsched._check_archive() returns text language plpgsql as $$
declare
    archive record;
    changes text;
    cause text;
begin
    select a.*, c.relkind, c.relpersistence, c.relnamespace into archive
    from pgsched._archive_tables a left join pg_class c on c.oid = a.relation where is_current;
    if not found then
        return null;
    end if;
    select string_agg(change, ', ' order by attnum) into changes from (
        select ours.attnum, case
            when theirs.attname is null then format('add column %I %s', ours.attname, our_type)
            when format_type(theirs.atttypid, theirs.atttypmod) <> our_type
                then format('alter column %1$I type %2$s using %1$I::%2$s', ours.attname, our_type)
            when theirs.attnotnull and not ours.attnotnull
                then format('alter column %I drop not null', ours.attname) end as change
        from pg_attribute ours
        cross join format_type(ours.atttypid, ours.atttypmod) our_type
        left join pg_attribute theirs on theirs.attrelid = archive.relation and theirs.attname = ours.attname
        where ours.attrelid = 'pgsched.runs'::regclass and ours.attnum > 0 and not ours.attisdropped) columns;
    cause := case
        when archive.schema_name = 'pgsched' then
            'is in pgsched''s own schema. Give archive= a table in a schema of yours.'
        when archive.relation is null then format(
            'does not exist. Run: create table %1$s (like pgsched.runs); create index on %1$s (id); '
            'Or correct archive=, or set it to "none" to have old runs deleted.', archive.name)
        when archive.relkind not in ('r', 'p') then
            'is not a table. Give archive= a plain or partitioned table.'
        when archive.relpersistence <> 'p' then format(
            'is unlogged, so a crash would empty it. Run: alter table %s set logged', archive.name)
        when changes is not null then format(
            'does not have the columns of pgsched.runs. Run: alter table %s %s', archive.name, changes)
        when not (has_schema_privilege(archive.relnamespace, 'usage')
                  and has_table_privilege(archive.relation, 'insert')) then format(
            'is closed to the role %1$I. Run: grant usage on schema %2$I to %1$I; '
            'grant select, insert, update, delete on %3$s to %1$I',
            current_user, archive.schema_name, archive.name)
    end;
    if cause is not null then
        return pgsched._archive_warning(archive.name, cause);
    end if;
    update pgsched._archives set was_usable = true where is_current and not was_usable;
    return null;
end $$;
