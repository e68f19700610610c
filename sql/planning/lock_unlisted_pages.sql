-- Takes the rows whose tenants are still to be listed, among a job's next $instants instants. Later
-- ones wait, so that the lanes in pages never outgrow a few copies of the directory.
-- With $untouched, it takes only those of which no tenant has been listed.
-- Locks: the rows it returns; never waits.
with next_instants as materialized (
    select distinct turn, scheduled_at from pgsched._pages where job = $job::text
    order by turn, scheduled_at limit $instants::integer
)
select p.id, p.by_zone, p.spelling, p.problem, p.request_id,
    p.expires_at is not null and coalesce(
        (select true from pgsched._unserved where job = $job::text limit 1),
        (select true from pgsched._occurrences where job = $job::text and state = 'pending' limit 1),
        false) as has_unserved
from next_instants i, lateral (
    select * from pgsched._pages
    where job = $job::text and turn = i.turn and scheduled_at = i.scheduled_at and not listed
        and (not $untouched::boolean or tenants = '{}')
    for update skip locked) p
