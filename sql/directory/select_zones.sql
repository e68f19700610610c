-- The rows of a directory that have one of some zones, in a form that can use an index on the zone.
select * from ({{source}}) source (id, zone) where zone = any ($zones::text[])
union all
select * from ({{source}}) source (id, zone) where zone is null and '' = any ($zones::text[])
