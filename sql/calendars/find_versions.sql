-- The stored versions that have exactly these names, which are sorted. Locks: nothing.
select version, min(first_year) as first_year, min(last_year) as last_year, array_agg(days order by name) as days
from pgsched._calendars
group by version having array_agg(name order by name) = $names::text[] collate "C"
order by version
