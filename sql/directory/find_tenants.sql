-- The named tenants, or all of them. Locks: the directory, to read it.
select distinct on (tenant) tenant, zone, problem from ({{directory}}) directory
where $ids::text[] is null or tenant = any ($ids::text[])
order by tenant, zone
