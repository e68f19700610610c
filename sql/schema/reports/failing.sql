-- _follow_runs keeps the table, so that this costs nothing to read and outlives the history.
create or replace view pgsched.failing as
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, run_id,
    coalesce(scheduled_at, (select scheduled_at from pgsched.runs where id = f.run_id)) as scheduled_at,
    f.job as first_name
from pgsched._failing f left join pgsched._jobs named on named.name = f.job
where departed_at is null
    and (not exists (select from pgsched._dismissed)
        or (select true from pgsched._dismissed where run_id = f.run_id) is null)
    -- Its schedule has been removed, and no worker has come to delete the row yet.
    and (key = '' or pgsched._covering((select pgsched._open_unschedules()) -> job, key, tenant) is null);

comment on view pgsched.failing is 'Lanes whose newest decided instant has failed.';
comment on column pgsched.failing.job is 'The job''s name.';
comment on column pgsched.failing.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.failing.tenant_id is 'The tenant, if any.';
comment on column pgsched.failing.run_id is 'The run that failed. Retention keeps it while the lane is failing.';
comment on column pgsched.failing.scheduled_at is 'The instant that failed.';
comment on column pgsched.failing.first_name is 'The job''s first name, which no rename changes.';
