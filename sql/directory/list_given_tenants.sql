-- A directory that was read in Python.
select * from unnest($tenant_ids::text[], $tenant_zones::text[], $tenant_calendars::text[])
