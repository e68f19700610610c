-- Stores a version, or gives it more years. Locks: its rows, in the order of their names.
insert into pgsched._calendars as c
select $version::text, name, $first_year::integer, $last_year::integer, days
from unnest($names::text[], $days::text[]) given (name, days) order by name
on conflict (version, name) do update
set first_year = excluded.first_year, last_year = excluded.last_year, days = excluded.days
where c.last_year < excluded.last_year
