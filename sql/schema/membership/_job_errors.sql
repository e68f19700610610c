-- Why work of a job cannot be planned, apart from the errors of its schedules.
create or replace view pgsched._job_errors as
select name as job, coalesce(
    (select 'Its fan-out cannot go on: ' || error from pgsched._pages
     where job = j.name and error is not null limit 1),
    case when upstream is not null then (
        select case
            when u.name is null then format('It follows "%s", and there is no such job. Declare it, or remove after=.', j.upstream)
            when u.upstream is null and u.definition ->> 'timing' is null
            then format('It follows "%s", which declares no schedule. Give it one, or remove after=.', j.upstream) end
        from (select) one left join pgsched._jobs u on u.name = j.upstream and not u.forgotten) end,
    (select format('It cannot tell how "%s" has done: %s', w.upstream, error) from pgsched._waits w
     where job = j.name and error is not null limit 1),
    case when coalesce(
        nullif(needs_version > 1, false),
        (select true from pgsched._pages where job = j.name order by job limit 1),
        (select true from pgsched._waits where job = j.name and run_id is null order by job limit 1),
        (select true from pgsched._occurrences where job = j.name and needs_version > 1 limit 1),
        (select true from pgsched._requests
         where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = j.name
             and needs_version > 1 limit 1),
        (select true from pgsched._schedules
         where job = j.name and needs_version > 1 and wake_at is not null limit 1))
    then (
        select 'Some of its work needs a newer pgsched than its workers have, and waits. '
            'Start a worker of the newer version.'
        from pgsched._workers w, lateral (
            select code_version from pgsched._manifests where manifest = w.manifest and job = j.name limit 1) m
        where seen_at + lease > statement_timestamp()
        having max(code_version) = 1) end) as error
from pgsched._jobs j;
