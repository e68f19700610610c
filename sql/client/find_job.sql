-- What a client needs to know of a job. Locks: nothing.
select policy, definition ->> 'directory' as directory, extract(epoch from clock_timestamp())::float8 as now
from pgsched._jobs where name = $job::text and not forgotten
