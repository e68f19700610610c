-- The work that is not finished, by lane and instant. Naming each state lets a filter on the job
-- reach the partial indexes. Nothing indexes the instant or the tenant: never probe this per lane.
create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state
from pgsched._occurrences
where state = 'pending' or state = 'running' or state = 'waiting';
