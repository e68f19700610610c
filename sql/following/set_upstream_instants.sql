-- Notes what some waits, which are locked, wait for.
update pgsched._waits w
set upstream_at = given.upstream_at, upstream_tenant = given.upstream_tenant, wall = given.wall, error = null
from (
    select *, (select ctid from pgsched._waits where id = each_wait.id) as tid
    from unnest($id::bigint[], $upstream_at::timestamptz[], $upstream_tenant::text[], $wall::timestamp[])
        each_wait (id, upstream_at, upstream_tenant, wall)
    offset 0) given
where w.ctid = given.tid
