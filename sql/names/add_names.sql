-- Makes each of $names a name of the job beside it in $jobs. Run under lock_definitions.
-- Locks: the rows of vacant jobs that had one of these names. Their history joins the job's.
with added as (
    insert into pgsched._names (name, job)
    select name, job from unnest($names::text[], $jobs::text[]) with ordinality given (name, job, place) order by place
    returning name, job
)
delete from pgsched._jobs where forgotten and name in (select name from added where name <> job)
