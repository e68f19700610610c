-- Records as cancelled the lanes of a page that a stop covers, and adds them to that stop's count.
-- Locks: those stops.
with covered as materialized (
    select l.*, stop.id as stop, stop.kind
    from (select $stops::text::jsonb as stops offset 0) given, ({{lanes}} offset 0) l, lateral (
        select id, kind from pgsched._requests
        where id = pgsched._covering_work(stops, l.key, l.tenant, l.scheduled_at, l.request_id, null) offset 0) stop
), counted as (
    update pgsched._requests set planned = planned + (select count(*) from covered where stop = id)
    where id = any (array(select distinct stop from covered))
)
insert into pgsched.runs (
    job, schedule_key, tenant_id, scheduled_at, origin, outcome, error, time_zone, request_id, period,
    for_other_period)
select job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, 'cancelled', pgsched._stop_reason(kind),
    time_zone, request_id, period, for_other_period
from covered
returning id
