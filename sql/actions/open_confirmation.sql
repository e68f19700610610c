-- Stores what a confirmation shows, and deletes those that have lapsed or are too many.
-- Locks: the rows it deletes; never waits.
with lapsed as (
    delete from pgsched._confirmations where id = any (array(
        select id from pgsched._confirmations
        where created_at < greatest(clock_timestamp() - $lifetime::interval, (
            select created_at from pgsched._confirmations order by created_at desc offset $most::integer limit 1))
        for update skip locked))
)
insert into pgsched._confirmations (job, action, ids, basis)
values (pgsched._first_name($job::text), $action::text, $ids::bigint[], $basis::text)
returning id
