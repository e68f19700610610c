-- The holds and the timed pauses of some jobs that reach any lane within a filter. Holds come first,
-- and the widest of them. A null key or tenant means all. Locks: nothing.
select id, pgsched._current_name(job) as job, pgsched._current_filter(made_with) as made_with, hold, paused_at, until
from pgsched._pauses
where job = any (array(select pgsched._first_name(unnest($jobs::text[]))))
    and coalesce(key = $key::text, true) and coalesce(tenant_id = $tenant_id::text, true)
order by not hold, tenant_id is not null, key is not null, job, id limit $most::integer
