-- The missed instants that open an alert: recorded within a day, and since then neither run, nor
-- dismissed, nor followed by an instant that ran on time. A row with no tenant may stand for a whole
-- fan-out, or for those of its tenants that expired.
create or replace view pgsched._reported_gaps as
select j.name as job, coalesce(r.schedule_key, '') as key,
    case when gap.of_one_lane or r.schedule_key is not null then coalesce(r.tenant_id, '') else '' end as tenant,
    coalesce(r.missed_from, r.scheduled_at) as first_at, r.scheduled_at as last_at, run_id
from (
    select run_id, true as of_one_lane from pgsched._recent_gaps where reported_until > statement_timestamp()
    union all
    select run_id, false from pgsched._expired_instants) gap,
lateral (select *, pgsched._all_names(job) as names from pgsched.runs where id = gap.run_id offset 0) r,
lateral (select name from pgsched._jobs where name = r.names[1] and enabled and not paused offset 0) j
where (gap.of_one_lane or r.finished_at > statement_timestamp() - pgsched._reported_for())
    and (select true from pgsched._dismissed where run_id = gap.run_id) is null
    and exists (select from pgsched._schedule_of(j.name, r.schedule_key, r.tenant_id))
    and (select outcome = 'missed' from pgsched._recorded_outcome(j.name, r.schedule_key, r.tenant_id, r.scheduled_at))
    and (r.tenant_id is not null or not pgsched._gap_was_filled(j.name, r.schedule_key, r.scheduled_at))
    and not pgsched._ran_on_time_after(r.names, r.schedule_key, r.tenant_id, r.scheduled_at);
