-- What insert_occurrences would be given. Locks: the directory, to read it.
select count(*) as occurrences, coalesce(array_agg(distinct scheduled_at), '{}') as instants
from ({{lanes}}) lanes
