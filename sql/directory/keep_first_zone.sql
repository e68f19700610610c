-- The tenants of some zones, of a directory that may list a tenant twice. Its first zone counts.
select * from (select distinct on (tenant) * from ({{directory}}) directory order by tenant, zone) once
where zone = any ($zones::text[])
