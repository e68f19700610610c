-- The ids of a job's holds. Locks: nothing.
select array(
    select id from pgsched._pauses
    where hold and job = $job::text and coalesce(until > statement_timestamp(), true) order by id) as ids
