-- Records the job names that two applications share, and forgets those of applications that have
-- gone. Locks: the rows it writes. Keeps true: a worker that restarts does not put off a warning.
with gone as (
    delete from pgsched._name_clashes where ctid = any (array(
        select ctid from pgsched._name_clashes
        where not array[application, other_application] <@ array(select application from pgsched._worker_details)
        for update skip locked))
)
insert into pgsched._name_clashes
select job, $application::text, $other::text, warning, statement_timestamp() + make_interval(secs => delay)
from unnest($jobs::text[], $messages::text[], $delays::float8[]) c (job, warning, delay)
order by job
on conflict do nothing
