-- Gives a row if the schema has been created. Locks: nothing.
select 1 from pg_catalog.pg_tables where schemaname = 'pgsched' and tablename = '_schema'
