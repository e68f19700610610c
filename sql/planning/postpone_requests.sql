-- Notes why requests could not be carried out. With no $seconds, they are given up.
-- Locks: those requests; never waits.
update pgsched._requests
set error = $error::text, retry_at = clock_timestamp() + make_interval(secs => $seconds::float8),
    done_at = case when $seconds::float8 is null then clock_timestamp() end
where ctid = any (array(
    select ctid from pgsched._requests where id = any ($ids::bigint[]) for update skip locked))
    and done_at is null
