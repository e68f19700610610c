alter table pgsched.tenants add column if not exists calendar text;
comment on column pgsched.tenants.calendar is 'The name of its business calendar, for calendar="tenant".';

-- The business calendars that schedulers have declared. A version is all the calendars of one
-- scheduler, and a job's policy names the version in force. A version only ever gains years.
create table pgsched._calendars (
    version text collate "C",
    name text collate "C",
    first_year integer not null,
    last_year integer not null,
    days text not null,  -- JSON: the weekend, and each year's holidays
    primary key (version, name)
);

-- For a schedule with a calendar: the version that it was last planned with, and as
-- [[version, until]] the earlier ones whose dates could otherwise come round again.
alter table pgsched._schedules add column calendars text collate "C", add column earlier_calendars jsonb;
create index _schedules_calendars on pgsched._schedules (job, calendars) where calendars is not null;
