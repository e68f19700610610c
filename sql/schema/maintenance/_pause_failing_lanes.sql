-- Pauses a page of the lanes that have reached pause_after_failures, and gives how many. Their count
-- starts again. Locks: their schedules. One that an open transaction holds is left for the next time.
create or replace function pgsched._pause_failing_lanes() returns integer language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
declare
    lane record;
    paused integer := 0;
begin
    for lane in
        select f.*, nullif(tenant, '') as tenant_id,
            (select per_tenant from pgsched._jobs where name = f.job) as per_tenant,
            format('Paused after %s failure%s in a row. The last: %s', in_a_row, case when in_a_row > 1 then 's' end,
                (select pgsched._excerpt(error, 300) from pgsched.runs where id = f.run_id)) as reason
        from pgsched._failing f where must_pause limit 50 for update skip locked
    loop
        begin
            -- A row of a fan-out that has no tenant must not pause all the others.
            if lane.tenant_id is not null or not lane.per_tenant then
                perform pgsched._note_pause(lane.job, lane.key, lane.tenant_id, 'paused',
                    pgsched._pause_lanes(lane.job, lane.key, lane.tenant_id, 'failures', lane.reason, true), null);
                perform pgsched._audit('pause', lane.job, lane.key, lane.tenant_id, 'pgsched', lane.reason,
                    '{"automatic": true}');
            end if;
            update pgsched._failing set must_pause = false, in_a_row = 0
            where (job, key, tenant) = (lane.job, lane.key, lane.tenant);
            paused := paused + 1;
        exception when lock_not_available then
            null;
        end;
    end loop;
    return paused;
end $$;
