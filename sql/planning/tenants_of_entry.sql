-- Which rows of "directory" an entry "e" that fans out is for. A pause of the tenant holds only for
-- the schedule's own instants. A tenant with a stored schedule of its own under the same key follows
-- that one alone.
e.spelling in (zone, zone_and_calendar)
and (e.origin not in ('schedule', 'catch-up') or tenant not in (
    select p.tenant from pgsched._paused_tenants p
    where p.job = e.job and p.key = e.key
        and e.scheduled_at >= p.paused_at and e.scheduled_at <= coalesce(p.resumed_at, 'infinity')))
and (e.key = '' or (
    select true from pgsched._schedules own
    where own.job = e.job and own.tenant_id = directory.tenant and own.key = e.key and own.removed is null
        and (own.created_at <= e.scheduled_at or e.origin not in ('schedule', 'catch-up'))) is null)
