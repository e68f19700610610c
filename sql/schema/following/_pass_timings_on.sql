-- Gives each follower that has no timing of its own the timing in force further up its chain.
-- Locks: the declared schedules that change; never waits. Workers call it again for those it skips.
create or replace function pgsched._pass_timings_on() returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    follower record;
begin
    for follower in
        select s.*, taken.timing from pgsched._jobs j
        left join lateral (
            select timing from pgsched._chain(j.name) where not takes_instants order by depth limit 1) taken on true,
        lateral (
            select id, checkpoint, created_at from pgsched._schedules
            where job = j.name and tenant_id is null and key is null and timing is distinct from taken.timing
            for update skip locked) s
        where j.upstream is not null and j.takes_instants
    loop
        update pgsched._schedules set timing = follower.timing, next_due_at = null, following_at = null
        where id = follower.id;
        -- A follower that is declared together with its upstream starts at the same moment.
        update pgsched._schedules set checkpoint = follower.checkpoint, earlier = null
        where id = follower.id and follower.created_at >= statement_timestamp();
        perform pg_notify('pgsched', 'plan');
    end loop;
end $$;
