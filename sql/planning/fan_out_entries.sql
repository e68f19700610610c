-- Each entry, for each of its tenants. Only counts use it: planning goes through pages.
-- Locks: the directory, to read it.
with directory as materialized (
    select distinct on (tenant) * from ({{directory}}) directory order by tenant, zone_and_calendar
)
select e.job, e.key, d.tenant, e.scheduled_at, e.origin, e.period, e.for_other_period
from ({{lanes}}) e, lateral (select tenant from directory where {{chosen}} offset 0) d
