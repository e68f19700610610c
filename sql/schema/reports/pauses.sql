create or replace view pgsched.pauses as
select named.current_name as job, key as schedule_key, tenant_id,
    pgsched._current_name(made_with::jsonb ->> 0) as pattern, hold, paused_at, until, p.job as first_name
from pgsched._pauses p left join pgsched._jobs named on named.name = p.job;

comment on view pgsched.pauses is 'The pauses that are holds, or that end by themselves.';
comment on column pgsched.pauses.job is 'The job''s name.';
comment on column pgsched.pauses.schedule_key is 'The key that it is for. Null means all, and empty the declared schedule.';
comment on column pgsched.pauses.tenant_id is 'The tenant that it is for. Null means all.';
comment on column pgsched.pauses.pattern is 'The name or pattern that pause was given.';
comment on column pgsched.pauses.hold is 'Whether nothing may start, not even a retry or a trigger.';
comment on column pgsched.pauses.paused_at is 'When it began.';
comment on column pgsched.pauses.until is 'When it ends by itself, if it does.';
comment on column pgsched.pauses.first_name is 'The job''s first name, which no rename changes.';
