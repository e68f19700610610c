-- Of the tenants of a locked schedule that fans out, gives up to $most that are new or ended by
-- $ended_by, and then the one that is next. It forgets the lanes of tenants that have left.
-- There is always a row, as each says how many tenants there are.
-- Locks: the directory, to read it; the rows it deletes.
with lanes as materialized (
    -- A full join can only hash or merge, so no stale estimate makes this quadratic.
    select d.*, l.tenant as known_as, l.scheduled_at, l.ended_at
    from (select distinct on (tenant) * from ({{directory}}) directory order by tenant) d
    full join (select * from pgsched._from_end_lanes where schedule_id = $id::bigint) l on l.tenant = d.tenant
), departed as (
    delete from pgsched._from_end_lanes where schedule_id = $id::bigint
        and tenant = any (array(select known_as from lanes where tenant is null and ended_at is not null))
), idle as materialized (
    select directory.tenant, problem, directory.scheduled_at, ended_at
    from lanes directory, (
        select $job::text collate "C" as job, $key::text collate "C" as key, '' as spelling,
            'schedule' as origin, $now::timestamptz as scheduled_at) e
    where directory.tenant is not null and (known_as is null or ended_at is not null) and {{chosen}}
)
select size.tenants, first.*
from (select count(tenant) as tenants from lanes) size
left join (
    (select * from idle where ended_at is null or ended_at <= $ended_by::timestamptz
     order by ended_at nulls first, tenant limit $most::integer)
    union all
    (select * from idle where ended_at > $ended_by::timestamptz order by ended_at limit 1)) first on true
