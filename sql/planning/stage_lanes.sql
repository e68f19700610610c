-- Puts lanes into pages of up to $page_size tenants, to be planned in later transactions. An entry
-- that fans out becomes one row, whose tenants are listed later. Locks: nothing.
insert into pgsched._pages (
    job, key, scheduled_at, listed, tenants, by_zone, spelling, origin, time_zone, args, request_id,
    problem, exclusive, when_busy, jitter, expires_at, period, for_other_period)
select job, key, scheduled_at, spelling is null, case when spelling is null then array_agg(tenant) else '{}' end,
    by_zone, coalesce(spelling, ''), origin, time_zone, args, request_id, problem, exclusive, when_busy,
    jitter, expires_at, period, for_other_period
from (select *, row_number() over () - 1 as place from ({{lanes}}) lanes) numbered
group by place / $page_size::integer, job, key, scheduled_at, by_zone, spelling, origin, time_zone, args,
    request_id, problem, exclusive, when_busy, jitter, expires_at, period, for_other_period
order by min(place)
