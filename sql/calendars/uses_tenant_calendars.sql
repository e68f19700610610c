-- Whether any schedule of a job follows each tenant's calendar. Locks: nothing.
select exists (
    select from pgsched._schedules
    where job = $job::text and calendars is not null and lower(timing ->> 'calendar') = 'tenant') as found
