-- The oldest erasures that are under way. Locks: nothing.
select request_id, tenant from pgsched._erasures order by request_id limit $most::integer
