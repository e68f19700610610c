-- Whether a run belongs to a stored schedule that has been removed. A trigger may name a key that
-- never had a schedule, so a missing schedule is not proof enough.
create or replace function pgsched._schedule_was_removed(run pgsched.runs) returns boolean
language plpgsql stable as $$
begin
    if exists (select from pgsched._schedule_of(run.job, run.schedule_key, run.tenant_id)) then
        return false;
    elsif run.origin = 'rerun' then
        -- Judge by the run that it repeats.
        select * into run from pgsched.runs r
        where r.job = any (pgsched._all_names(run.job)) and r.schedule_key = run.schedule_key
            and r.scheduled_at = run.scheduled_at
            and (r.tenant_id = run.tenant_id or (r.tenant_id is null and run.tenant_id is null))
        order by r.id + 0 limit 1;
    end if;
    return run.origin in ('schedule', 'catch-up', 'backfill') or exists (
        select from pgsched._requests
        where done_at >= run.started_at and kind = 'unschedule' and job = run.job and key = run.schedule_key
            and (tenant_id is null or tenant_id = run.tenant_id));
end $$;
