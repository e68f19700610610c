-- The work that is not finished, by lane and instant: occurrences, lanes that are "unplanned", and
-- lanes that are "following": they wait for another job.
-- An unplanned row with no tenant may stand for all the tenants that are not listed yet.
-- Naming each state lets a filter on the job reach the partial indexes. Nothing indexes the instant
-- or the tenant, so never probe this once for each lane.
--
-- alert_after counts from expected_from. Backfills and re-runs are late on purpose, and have none.
-- A trigger may stand for an old instant, so it counts from when it was asked for.
create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state,
    case when origin in ('backfill', 'rerun') then null
         when request_id is null then scheduled_at
         else (select created_at from pgsched._requests where id = work.request_id) end as expected_from,
    occurrence_id, attempt, time_zone
from (
    select job, key, tenant, scheduled_at, state, origin, id as occurrence_id, attempt, time_zone, request_id
    from pgsched._occurrences
    where state = 'pending' or state = 'running' or state = 'waiting'
    union all
    select job, key, tenant, scheduled_at, 'unplanned', origin, null, 0, time_zone, request_id
    from pgsched._unplanned
    union all
    select job, key, tenant, scheduled_at, 'following', origin, null, 0, time_zone, request_id
    from pgsched._waits where run_id is null) work;
