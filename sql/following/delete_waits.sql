-- Deletes some waits, which are locked.
delete from pgsched._waits
where ctid = any (array(select (select ctid from pgsched._waits where id = given.id) from unnest($ids::bigint[]) given (id)))
