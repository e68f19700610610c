-- The spellings of a directory, up to $most of them. Locks: the directory, to read it.
select case when $by_calendar::boolean then zone_and_calendar else zone end as spelling, count(*) as tenants
from ({{directory}}) directory group by 1 limit $most::integer
