-- The archives that may hold runs. An earlier one that has been dropped holds none. Locks: nothing.
select name, relation is null as is_missing, row_security_active(relation) as hides_rows,
    exists (
        select from pg_index
        join pg_class index on index.oid = indexrelid
        join pg_attribute on attrelid = indrelid and attnum = indkey[0]
        where indrelid = relation and attname = 'id' and indisvalid and indpred is null
            and index.relam = (select oid from pg_am where amname = 'btree')) as id_is_indexed,
    has_schema_privilege(to_regnamespace(quote_ident(schema_name)), 'usage') and has_table_privilege(relation, 'select')
        and has_table_privilege(relation, 'update') and has_table_privilege(relation, 'delete') as is_open,
    quote_ident(schema_name) as schema, quote_ident(current_user) as role
from pgsched._archive_tables
where was_usable and (is_current or relation is not null)
order by name
