-- Has the planner work out the next time of some schedules again, from the given checkpoints.
-- Locks: those schedules; never waits. One that is locked, or has changed since it was read, goes
-- to the queue to be reviewed again.
with given as materialized (
    select * from unnest($ids::bigint[], $checkpoints::timestamptz[], $new_checkpoints::timestamptz[])
        g (id, checkpoint, new_checkpoint)
), woken as (
    update pgsched._schedules s set wake_at = statement_timestamp(), checkpoint = g.new_checkpoint
    from (
        select g.* from given g, lateral (
            select from pgsched._schedules
            where id = g.id and checkpoint = g.checkpoint and not paused for update skip locked) locked
        offset 0) g
    where s.id = g.id
    returning s.id
), queued as (
    insert into pgsched._unreviewed_schedules
    select job, array_agg(id), statement_timestamp() from pgsched._schedules
    where id = any (array(select id from given except select id from woken))
    group by job
)
select pg_notify('pgsched', 'plan')
