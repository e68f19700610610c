-- Up to $most tenants of a round that are unfinished and not paused in any job of $chain. Null
-- stands for those that are still to be listed. Locks: nothing.
select tenant_id from pgsched._unfinished
where {{in_round}} and not pgsched._tenant_is_paused($chain::text[], tenant_id, null)
limit $most::integer
