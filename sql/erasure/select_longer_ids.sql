-- The rows of a directory whose id matches a pattern. It is in a list, as citus.read_apart needs.
select * from ({{source}}) source (id, zone, calendar) where id collate "C" ~ any ($patterns::text[])
