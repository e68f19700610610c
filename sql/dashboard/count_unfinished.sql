-- The unfinished work of some jobs, by instant and state. In a per-tenant job, "unlisted" means
-- that one of the lanes stands for all the tenants that are not listed yet. Locks: nothing.
select pgsched._current_name(job) as job, scheduled_at, state, count(*) as lanes,
    bool_or(state = 'unplanned' and tenant_id is null) as unlisted
from pgsched._unfinished u
where u.job = any (array(select pgsched._first_name(unnest($jobs::text[]))))
group by u.job, scheduled_at, state
