-- Notes the problems that have gone, and resolves some of their alerts. One that never opened leaves
-- nothing. Also deletes old alerts, whether or not they were delivered.
-- Run with the turn to watch. Locks: the rows it writes.
with deleted as (
    delete from pgsched._alerts
    where (id = any ($gone::bigint[]) and opened_at is null) or resolved_at < now() - interval '30 days'
)
update pgsched._alerts
set clear_since = coalesce(clear_since, now()),
    resolved_at = case when id = any ($resolved::bigint[]) then now() end
where id = any ($gone::bigint[]) and opened_at is not null
    and (clear_since is null or id = any ($resolved::bigint[]))
