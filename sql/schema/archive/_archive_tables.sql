-- Each archive with its table, which is null if there is none. Unlike to_regclass, this needs no
-- right to the table's schema.
create or replace view pgsched._archive_tables as
select format('%I.%I', schema_name, table_name) as name, a.*, (
    select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = a.schema_name and c.relname = a.table_name) as relation
from pgsched._archives a;
