-- The tenants of some zones, of a directory that may list a tenant twice. Its first zone counts.
select * from (select distinct on (tenant) * from ({{directory}}) directory order by tenant, zone_and_calendar) once
where zone = any (array(select split_part(spelling, chr(31), 1) from unnest($zones::text[]) spelling))
