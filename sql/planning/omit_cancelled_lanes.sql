-- The lanes that none of some stops covers.
select * from ({{lanes}} offset 0) l where pgsched._covering($stops::text::jsonb, key, tenant) is null
