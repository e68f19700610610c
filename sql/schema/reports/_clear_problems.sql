-- Takes back what the given runs have put right: a failure of the same or an older instant, and a
-- one-off that had not run. Never call it in a user's transaction.
-- Locks: the rows it deletes; never waits.
create or replace function pgsched._clear_problems(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    with decided as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, coalesce(schedule_key, '') as key, coalesce(tenant_id, '') as tenant,
                scheduled_at, outcome, request_id, period
            from pgsched.runs where id = given.id offset 0) r
    ), recovered as (
        delete from pgsched._failing where ctid = any (array(
            select lane.ctid from decided d, lateral (
                select ctid from pgsched._failing f
                where (f.job, f.key, f.tenant) = (d.job, d.key, d.tenant)
                    and (pgsched._failure_order(f.scheduled_at, f.run_id), f.run_id)
                        < (pgsched._instant_order(d.scheduled_at), d.id)
                    -- A success does not mend another period's failure at the same instant.
                    and case when d.period is not null and f.scheduled_at = d.scheduled_at then (
                        select outcome <> 'failed' from pgsched._recorded_outcome(
                            d.job, nullif(d.key, ''), nullif(d.tenant, ''), d.scheduled_at)) else true end
                for update skip locked) lane
            where d.outcome in ('succeeded', 'skipped', 'skipped-done')))
    )
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select one_off.ctid from decided d, lateral (
            select ctid from pgsched._unrun_one_offs u
            where (u.job, u.key) = (d.job, d.key) and u.tenant = any (array[d.tenant, ''])
                and u.scheduled_at <= d.scheduled_at
                -- A run that was asked for one tenant does not make up for a whole fan-out.
                and (u.tenant = d.tenant or (select tenant_id from pgsched._requests where id = d.request_id) is null)
            for update skip locked) one_off
        where d.outcome in ('succeeded', 'skipped', 'failed')));
end $$;
