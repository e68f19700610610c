-- Looks at the next $most waiters after a lane, and promotes where a lane has no head. Gives the
-- last lane, or nothing at the end. Locks: the rows it promotes; never waits for long.
with page as materialized (
    select job, key, tenant from pgsched._occurrences
    where state = 'waiting' and (job, key, tenant) > ($job::text, $key::text, $tenant::text)
    order by job, key, tenant limit $most::integer
)
select last.*, lanes.seen, lanes.promoted
from (select count(*) as seen,
          pgsched._promote(array_agg(job), array_agg(key), array_agg(tenant)) as promoted from page) lanes,
    (select * from page order by job desc, key desc, tenant desc limit 1) last
