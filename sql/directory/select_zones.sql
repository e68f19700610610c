-- The rows of a directory that have one of some zones, in a form that can use an index on the zone.
select * from ({{source}}) source (id, zone, calendar)
where zone = any (array(select split_part(spelling, chr(31), 1) from unnest($zones::text[]) spelling))
union all
select * from ({{source}}) source (id, zone, calendar)
where zone is null and '' = any (array(select split_part(spelling, chr(31), 1) from unnest($zones::text[]) spelling))
