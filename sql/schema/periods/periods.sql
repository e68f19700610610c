create or replace view pgsched.periods as
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, period,
    scheduled_at, done_at, times_reopened, p.job as first_name
from pgsched._periods p left join pgsched._jobs named on named.name = p.job
where not is_open;

comment on view pgsched.periods is 'The once_per periods that are done. Retention never deletes them.';
comment on column pgsched.periods.job is 'The job''s name.';
comment on column pgsched.periods.schedule_key is 'The key under which it succeeded, if any.';
comment on column pgsched.periods.tenant_id is 'The tenant, if any.';
comment on column pgsched.periods.period is 'Such as 2026, 2026-09, 2026-W38 or 2026-09-15.';
comment on column pgsched.periods.scheduled_at is 'The instant of the run that succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.done_at is 'When it succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.times_reopened is 'How often it has been reopened in this lane.';
comment on column pgsched.periods.first_name is 'The job''s first name, which no rename changes.';
