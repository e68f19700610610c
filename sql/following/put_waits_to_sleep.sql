-- Says when to look again at some waits, which are locked. Null: when a run of the upstream ends.
update pgsched._waits set look_at = $look_at::timestamptz, error = null
where ctid = any (array(select (select ctid from pgsched._waits where id = given.id) from unnest($ids::bigint[]) given (id)))
