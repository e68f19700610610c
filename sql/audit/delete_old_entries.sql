-- Deletes up to $most rows of the audit that are over 400 days old, unless their job's history is
-- kept for longer. Locks: those rows; never waits.
with present as (select coalesce($now::timestamptz, (select pgsched._retention_time())) as at)
delete from pgsched.audit where ctid = any (array(
    select ctid from pgsched.audit a
    where at < (select at from present) - interval '400 days' and not exists (
        select from pgsched._jobs
        where name = pgsched._first_name(a.job) and coalesce(
            a.at + make_interval(secs => (definition #>> '{policy,retention}')::float8) > (select at from present), true))
    order by at limit $most::integer for update skip locked))
