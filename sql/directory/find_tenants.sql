-- Each tenant once, in its first zone. Locks: the directory, to read it.
select distinct on (tenant) tenant, zone, problem from ({{directory}}) directory order by tenant, zone
