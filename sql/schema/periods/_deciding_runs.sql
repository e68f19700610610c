-- For an instant that stands for several once_per periods of a lane: the run that gives each period
-- its outcome, by the rule of _recorded_outcomes. Failures come first, and successes last.
-- Its cost is set low because few instants need it, and it must not change the plans for the others.
create or replace function pgsched._deciding_runs(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns pgsched.runs[] language plpgsql stable parallel safe cost 1 as $$
begin
    return array(
        select r from (
            select max(id) as newest,
                max(id) filter (where outcome = 'succeeded') as succeeded,
                max(id) filter (where outcome = 'failed') as failed,
                max(id) filter (where outcome in ('skipped', 'skipped-done')) as skipped
            from pgsched._lane_runs(p_job, p_key, p_tenant, p_at) where period is not null group by period) last_runs
        join pgsched.runs r on r.id = case
            when failed > coalesce(greatest(succeeded, skipped), 0) then failed
            else coalesce(succeeded, skipped, newest) end
        order by r.outcome <> 'failed', r.outcome = 'succeeded', r.outcome in ('skipped', 'skipped-done'), r.id);
end $$;
