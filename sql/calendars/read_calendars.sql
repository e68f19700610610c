-- The calendars of some versions. Locks: nothing.
select version, name, days from pgsched._calendars where version = any ($versions::text[])
