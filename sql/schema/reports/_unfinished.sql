-- The work that is not finished, by lane and instant. Naming each state lets a filter on the job
-- reach the partial indexes. Nothing indexes the instant or the tenant: never probe this per lane.
--
-- alert_after counts from expected_from. Backfills and re-runs are late on purpose, and have none.
-- A trigger may stand for an old instant, so it counts from when it was asked for.
create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state,
    case when origin in ('backfill', 'rerun') then null
         when request_id is null then scheduled_at
         else (select created_at from pgsched._requests where id = o.request_id) end as expected_from,
    id as occurrence_id, attempt, time_zone, request_id
from pgsched._occurrences o
where state = 'pending' or state = 'running' or state = 'waiting';
