-- Ties the occurrences that this transaction has made to their lanes. An instant that got a row of
-- the history in place of an occurrence has ended already.
-- Locks: the rows it writes.
-- Keeps true: a lane is unfinished exactly while an occurrence exists whose end will be noted.
with given as materialized (
    select *, (
        select o.ctid from pgsched._lane_occurrences(job, key, tenant, scheduled_at) found, lateral (
            select ctid from pgsched._occurrences
            where ctid = found.tid and origin = 'schedule' and measures_for is null offset 0) o
        limit 1) as tid
    from unnest(
        $schedule_id::bigint[], $job::text[], $key::text[], $tenant::text[], $scheduled_at::timestamptz[],
        $overdue_at::timestamptz[]) lane (schedule_id, job, key, tenant, scheduled_at, overdue_at)
), tied as (
    update pgsched._occurrences o set measures_for = g.schedule_id from given g where o.ctid = g.tid
)
insert into pgsched._from_end_lanes
select schedule_id, tenant, job, key, scheduled_at, case when tid is null then $now::timestamptz end,
    case when tid is not null then overdue_at end
from given
on conflict (schedule_id, tenant) do update
set scheduled_at = excluded.scheduled_at, ended_at = excluded.ended_at, overdue_at = excluded.overdue_at
