-- For the lanes of the given successes, deletes all that is remembered but the newest instant.
-- Never call it in a user's transaction, where reading other rows could fail a serializable one.
-- Locks: the rows it deletes; never waits.
create or replace function pgsched._keep_newest_success(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    delete from pgsched._remembered where ctid = any (array(
        select older.ctid from unnest(run_ids) given (id),
        lateral (
            select job, coalesce(schedule_key, '') as key, coalesce(tenant_id, '') as tenant
            from pgsched.runs where id = given.id offset 0) lane,
        lateral (
            select ctid from pgsched._remembered m
            where (m.job, m.key, m.tenant) = (lane.job, lane.key, lane.tenant) and m.run_id <> (
                select run_id from pgsched._remembered n
                where (n.job, n.key, n.tenant) = (lane.job, lane.key, lane.tenant)
                order by pgsched._instant_order(n.scheduled_at) desc, n.run_id desc limit 1)
            for update skip locked) older));
end $$;
