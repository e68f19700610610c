-- A tenant that has left the directory no longer counts as failing.
-- Locks: the rows it deletes; never waits.
delete from pgsched._failing where ctid = any (array(
    select f.ctid from (
        select tenant from pgsched._failing where job = $job::text and key = coalesce($key::text, '')
        except select tenant from ({{directory}}) directory) gone,
    lateral (
        select ctid from pgsched._failing
        where job = $job::text and key = coalesce($key::text, '') and tenant = gone.tenant
        for update skip locked) f
    where exists (select from pgsched._failing where job = $job::text)))
