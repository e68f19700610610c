-- Each tenant once, in its first zone. Locks: the directory, to read it.
select distinct on (tenant) * from ({{directory}}) directory order by tenant, zone_and_calendar
