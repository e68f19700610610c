-- Each entry, for each tenant of its zone. Locks: the directory, to read it.
-- Keeps true: one snapshot serves all zones, so a tenant that is listed twice, or moves, gets one
-- lane. The lateral join keeps the entries' order without sorting the result. A tenant that has a
-- stored schedule of its own under the same key follows that one alone.
with directory as materialized (
    select distinct on (tenant) * from ({{directory}}) directory order by tenant, zone
)
select s.job, s.key, d.tenant, s.spelling, s.scheduled_at, s.origin, s.time_zone, s.args,
    s.request_id, coalesce(d.problem, s.problem) as problem, s.exclusive, s.when_busy, s.jitter,
    s.expires_at
from ({{lanes}}) s, lateral (
    select tenant, problem from directory
    where zone = s.spelling and (s.request_id is not null or tenant not in (
        select p.tenant from pgsched._paused_tenants p
        where p.job = s.job and p.key = s.key
            and s.scheduled_at >= p.paused_at and s.scheduled_at <= coalesce(p.resumed_at, 'infinity')))
        and (s.key = '' or (
            select true from pgsched._schedules own
            where own.job = s.job and own.tenant_id = directory.tenant and own.key = s.key
                and own.removed is null
                and (own.created_at <= s.scheduled_at or s.request_id is not null)) is null)
    offset 0) d
