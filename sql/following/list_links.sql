-- What it takes to check a chain, for each name of each job that the database knows. Locks: nothing.
select unnest(pgsched._all_names(name)) as name, upstream as after, definition ->> 'timing' is not null as has_timing,
    coalesce(definition #>> '{timing,measured_from}' = 'end', false) as measured_from_end,
    coalesce((definition #> '{policy,single_instance}')::boolean, true) as single_instance
from pgsched._jobs where not forgotten
