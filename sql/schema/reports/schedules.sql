create or replace view pgsched.schedules as
select named.current_name as job, key, timing ->> 'cron' as cron,
    -- Compared as JSON, so that a value that no interval can hold cannot break the view.
    case when timing -> 'every' between '0' and '1e12'
         then (timing -> 'every')::float8 * interval '1 second' end as every,
    coalesce(timing ->> 'time_zone', 'UTC') as time_zone, tenant_id, args, s.paused, checkpoint,
    case when (select enabled from pgsched._jobs where name = job) then next_due_at end as next_due_at,
    error, (timing ->> 'at')::timestamptz as at, timing,
    timing ->> 'rrule' as rrule, timing ->> 'calendar' as calendar, case when s.paused then pause_reason end as pause_reason,
    exists (select from pgsched._pauses p
            where hold and p.job = s.job and coalesce(p.tenant_id, '') = any (array['', s.tenant_id])
                and (p.key is null or p.key = coalesce(s.key, ''))) as held,
    case when s.paused then (
        select max(until)
        from unnest(case when not follows_job then coalesce(s.paused_by, '{unnamed}') end || (
            select coalesce(j.paused_by, '{unnamed}') from pgsched._jobs j where name = s.job and j.paused)) pause
        left join pgsched._pauses p on p.job = s.job and p.made_with = pause
        having bool_and(until is not null)) end as paused_until,
    s.job as first_name
from pgsched._schedules s left join pgsched._jobs named on named.name = s.job
where timing is not null;

comment on view pgsched.schedules is 'Declared and stored schedules.';
comment on column pgsched.schedules.job is 'The job''s name.';
comment on column pgsched.schedules.key is 'Null for the schedule declared in code.';
comment on column pgsched.schedules.cron is 'Its cron expression, if any.';
comment on column pgsched.schedules.every is 'Its interval, if any.';
comment on column pgsched.schedules.time_zone is 'An IANA zone, or "tenant".';
comment on column pgsched.schedules.tenant_id is 'The one tenant that it runs for, if any.';
comment on column pgsched.schedules.args is 'Given to the handler.';
comment on column pgsched.schedules.paused is 'Whether it is paused.';
comment on column pgsched.schedules.checkpoint is 'Every instant up to this one has been dealt with.';
comment on column pgsched.schedules.next_due_at is 'Its next instant.';
comment on column pgsched.schedules.error is 'Why it cannot be planned.';
comment on column pgsched.schedules.at is 'Its only instant, if it fires once.';
comment on column pgsched.schedules.timing is 'All its schedule options; lengths are in seconds.';
comment on column pgsched.schedules.rrule is 'Its recurrence rule, if any.';
comment on column pgsched.schedules.calendar is 'The name of its business calendar, or "tenant".';
comment on column pgsched.schedules.pause_reason is 'Why it was paused, if pause_after_failures did it.';
comment on column pgsched.schedules.held is 'Whether a hold keeps all its runs from starting.';
comment on column pgsched.schedules.paused_until is 'When it resumes by itself, if each of its pauses has an end.';
comment on column pgsched.schedules.first_name is 'The job''s first name, which no rename changes.';
