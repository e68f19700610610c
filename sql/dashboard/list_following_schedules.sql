-- Some jobs' fan-outs whose instants depend on the tenants' zones or calendars, at most $most of each.
-- "other_next_at" is the next instant of all the job's other schedules. Locks: nothing.
with following as materialized (
    select s.*, j.current_name as job from pgsched._jobs j, lateral (
        select id, job as first_name, key, timing, checkpoint, next_due_at from pgsched._schedules
        where job = j.name and tenant_id is null and not paused and error is null
            and 'tenant' in (timing ->> 'time_zone', timing ->> 'calendar')
        limit $most::integer) s
    where j.current_name = any ($jobs::text[]) and j.per_tenant and j.enabled)
select f.*, (
    select next_due_at from pgsched._schedules
    where job = f.first_name and next_due_at is not null and id not in (select id from following)
    order by next_due_at limit 1) as other_next_at
from following f
