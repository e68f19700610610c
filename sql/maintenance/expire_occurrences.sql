-- Records as missed up to $most occurrences that have not started by their expires_after, and as
-- many one-offs that have fallen due in a pause. Locks: those rows; never waits.
with one_offs as materialized (
    select id, pgsched._miss_one_off(id) as run from (
        select id from pgsched._schedules where paused_due_at <= coalesce($now::timestamptz, statement_timestamp())
        limit $most::integer for update skip locked) due
), dealt_with as (
    update pgsched._schedules set paused_due_at = null where id = any (array(select id from one_offs))
)
select run as id from one_offs
union all
select * from pgsched._expire(array(
    select ctid from pgsched._occurrences
    where expires_at < coalesce($now::timestamptz, statement_timestamp()) and attempt = 0
    limit $most::integer for update skip locked))
