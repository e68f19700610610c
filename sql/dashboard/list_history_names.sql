-- The names that the history has for one job, or for all. Locks: nothing.
select unnest(pgsched._all_names(name)) as name, per_tenant from pgsched._jobs
where $job::text is null or name = (select pgsched._first_name($job::text))
