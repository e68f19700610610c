-- What a client needs to know of a job, given any of its names. Locks: nothing.
select name as first_name, current_name, pgsched._all_names(name) as names, policy,
    definition ->> 'directory' as directory, definition ->> 'args_schema' as args_schema,
    extract(epoch from clock_timestamp())::float8 as now
from pgsched._jobs where name = (select pgsched._first_name($job::text)) and not forgotten
