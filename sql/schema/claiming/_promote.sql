-- Makes the first waiter of each given lane its head, if it has none. Live instants go first.
-- Locks: the rows it promotes; passes over a job while its fan-out is being written.
-- Keeps true: one head a lane. Losing a race is harmless, as each poll tries again.
create or replace function pgsched._promote(jobs text[], keys text[], tenants text[]) returns integer
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set lock_timeout = '200ms' as $$
declare
    promoted integer;
begin
    update pgsched._occurrences
    set state = 'pending', token = token + 1, takes_turns = pgsched._takes_turns(key, tenant, exclusive),
        turn = case when pgsched._takes_turns(key, tenant, exclusive) then pgsched._next_turn(job, tenant) else 0 end,
        run_at = case when origin = 'backfill' then clock_timestamp() else run_at end
    where ctid = any (array(
        select locked.ctid
        from (
            select * from (select distinct * from unnest(jobs, keys, tenants)) l (job, key, tenant)
            where (select true from pgsched._occurrences
                   where job = l.job and key = l.key and tenant = l.tenant
                       and state <> 'waiting' and exclusive) is null
            offset 0) l,
        lateral (
            select id, token from pgsched._occurrences
            where job = l.job and key = l.key and tenant = l.tenant and state = 'waiting'
            order by origin = 'backfill', scheduled_at, id limit 1) waiter,
        lateral (
            select ctid from pgsched._occurrences
            where id = waiter.id and token = waiter.token
                and pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(job))
            for update skip locked) locked));
    get diagnostics promoted = row_count;
    return promoted;
exception when unique_violation or lock_not_available or deadlock_detected then
    return 0;
end $$;
