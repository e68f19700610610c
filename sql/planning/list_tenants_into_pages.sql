-- Reads up to $most tenants of the directory, or with null all, into pages for the given rows, which
-- are locked and not listed. If that was everyone, those rows go. Otherwise they remember who was
-- listed, for the reading that lists the rest.
-- Locks: the directory, to read it.
-- Keeps true: each tenant gets each instant once, even if it is listed twice, or changes its zone
-- between two readings. Lanes that were not served last time come first.
with found as materialized (
    select * from ({{directory}}) directory limit $most::bigint
), directory as materialized (
    select distinct on (tenant) * from found order by tenant, zone_and_calendar
), reading as materialized (
    select $most::bigint is null or (select count(*) from found) < $most::bigint as complete
), pages as (
    insert into pgsched._pages (
        job, key, scheduled_at, listed, tenants, by_zone, spelling, origin, time_zone, args, request_id,
        problem, exclusive, when_busy, jitter, expires_at, created_at, period, for_other_period)
    select e.job, e.key, e.scheduled_at, true, page.tenants, e.by_zone, e.spelling, e.origin, e.time_zone, e.args,
        e.request_id, coalesce(page.problem, e.problem), e.exclusive, e.when_busy, e.jitter, e.expires_at,
        e.created_at, e.period, e.for_other_period
    from (select * from pgsched._pages where id = any ($ids::bigint[]) order by scheduled_at, id offset 0) e,
    lateral (
        select problem, array_agg(tenant) as tenants
        from (
            select *, (row_number() over () - 1) / $page_size::integer as number from (
                select tenant, problem from directory
                where {{chosen}} and tenant not in (select unnest(e.tenants) collate "C")
                order by case when $unserved_first::boolean then coalesce(
                    (select times from pgsched._unserved u
                     where u.job = e.job and u.key = e.key and u.tenant = directory.tenant),
                    (select times_unserved + 1 from pgsched._occurrences o
                     where o.job = e.job and o.key = e.key and o.tenant = directory.tenant
                         and state <> 'waiting' and exclusive and attempt + 0 = 0),
                    0) end desc) chosen) numbered
        group by number, problem order by number) page
), remembered as (
    update pgsched._pages set tenants = array(select tenant from directory)
    where id = any ($ids::bigint[]) and not (select complete from reading)
)
delete from pgsched._pages where id = any ($ids::bigint[]) and (select complete from reading)
