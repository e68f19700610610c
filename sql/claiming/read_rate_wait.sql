-- The seconds until a job's rates may allow a lane one more start. Null if they allow it now.
-- Run lock_rate.sql first.
select extract(epoch from max(frees_at) - statement_timestamp())::float8 as wait from (
    select * from pgsched._rate_room($job::text, null, statement_timestamp())
    union all
    select * from pgsched._rate_room($job::text, coalesce($tenant::text, ''), statement_timestamp())) rates
where room = 0
