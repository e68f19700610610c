-- What the history says of each lane at each instant. This is the rule behind pgsched.outcomes,
-- which adds the work that is not finished.
--
-- The last run that succeeded, failed, raised Skip or was skipped-done decides, but a skip never
-- replaces a success. With no such run, "decided" is false and the last row says why nothing ran.
-- An instant that stands for several once_per periods is as good as the worst of them.
--
-- Filters on job, schedule_key, tenant_id and scheduled_at reach the indexes of the history.
create or replace view pgsched._recorded_outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when (worst).id is not null then replace(split_part((worst).outcome, '-', 1), 'deferred', 'skipped') else case run_id
        when succeeded then 'succeeded' when failed then 'failed'
        when cancelled then 'cancelled' when missed then 'missed'
        else 'skipped' end end as outcome,
    run_id,
    coalesce(succeeded, failed, skipped) is not null as decided,
    run_id is not distinct from retried as will_retry,
    current_name
from (
    select *, case
        when (worst).id is not null then (worst).id
        when failed > coalesce(greatest(succeeded, skipped), 0) then failed
        else coalesce(succeeded, skipped, newest) end as run_id
    from (
        -- The id of the last run of each kind.
        select job, current_name, schedule_key, tenant_id, scheduled_at, max(id) as newest,
            max(id) filter (where outcome = 'succeeded') as succeeded,
            max(id) filter (where outcome = 'failed') as failed,
            max(id) filter (where outcome in ('skipped', 'skipped-done')) as skipped,
            max(id) filter (where outcome = 'cancelled') as cancelled,
            max(id) filter (where outcome = 'missed') as missed,
            max(id) filter (where will_retry) as retried,
            -- Periods that differ only because once_per or the zone has changed are not several.
            case when bool_or(for_other_period) and min(period) < max(period)
                    and length(min(period)) = length(max(period))
                then (pgsched._deciding_runs(job, schedule_key, tenant_id, scheduled_at))[1] end as worst
        from pgsched._runs_by_job
        group by job, current_name, scheduled_at, tenant_id, schedule_key) last_runs) chosen;
