-- Lifts the pauses whose time is up, and gives how many.
-- Locks: their schedules. One that an open transaction holds is left for the next time.
create or replace function pgsched._end_pauses(p_now timestamptz) returns integer language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
declare
    pause record;
    resumed bigint;
    lifted integer := 0;
begin
    for pause in select * from pgsched._pauses where until <= p_now order by until limit 50 for update skip locked loop
        begin
            -- The pause's last moment is just before its end, so that an instant at the end is owed.
            resumed := pgsched._resume(
                pause.job, pause.key, pause.tenant_id, pause.made_with, pause.until - interval '1 microsecond');
            perform pgsched._audit('resume', pause.job, pause.key, pause.tenant_id, 'pgsched',
                format('The pause was until %s.', pgsched._utc_text(pause.until)),
                jsonb_build_object('count', resumed, 'automatic', true));
            lifted := lifted + 1;
        exception when lock_not_available then
            null;
        end;
    end loop;
    return lifted;
end $$;
