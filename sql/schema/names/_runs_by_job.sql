-- The history with each job's runs under one name: "job" is its first, as in the private tables.
-- A filter on either name reaches the indexes of the history. For a job that was never renamed, the
-- second branch finds nothing in _names, and reads no run.
create or replace view pgsched._runs_by_job as
select job, job as current_name, id, schedule_key, tenant_id, scheduled_at, outcome, will_retry, period,
    for_other_period
from pgsched.runs where job not in (select name from pgsched._names)
union all
select n.job, j.current_name, r.id, schedule_key, tenant_id, scheduled_at, outcome, will_retry, period,
    for_other_period
from pgsched._names n join pgsched._jobs j on j.name = n.job join pgsched.runs r on r.job = n.name;
