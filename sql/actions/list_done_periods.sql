-- The rows that say that one lane has done a period. '' means no key, or no tenant. Locks: nothing.
select times_reopened from pgsched._matching_periods(
    pgsched._first_name($job::text), $period::text, $key::text, $tenant_id::text)
where not is_open order by key
