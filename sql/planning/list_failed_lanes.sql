-- The instants and lanes that a re-run is for, shaped like the one entry given.
-- $looked_up has what the directory now says of the tenants that were invalid. Locks: nothing.
select e.job, coalesce(r.schedule_key, '') as key, coalesce(r.tenant_id, '') as tenant, e.spelling, e.by_zone,
    r.scheduled_at, e.origin, coalesce(found ->> 'zone', r.time_zone, 'UTC') as time_zone,
    case when r.outcome = 'cancelled' then pgsched._arguments_of_cancelled(r.id) else r.args end as args, e.request_id,
    case when found is not null then found ->> 'problem'
         when r.error_code = 'INVALID_TENANT' then r.error end as problem,
    e.exclusive, e.when_busy, e.jitter, e.expires_at,
    case when keeps_period then r.period end as period,
    case when keeps_period then r.for_other_period end as for_other_period
from ({{lanes}}) e, ({{failed}}) failed,
lateral (
    select *, case when error_code = 'INVALID_TENANT' then $looked_up::text::jsonb -> tenant_id end as found
    from pgsched.runs where id = any (case when e.period is null then array[failed.run_id] else failed.run_id || array(
        -- The instant may stand for several periods, and more than one of them may have failed.
        select id from unnest(pgsched._deciding_runs(e.job, failed.schedule_key, failed.tenant_id, failed.scheduled_at))
        where outcome = 'failed' and (for_other_period or exists (
            select from pgsched.runs where id = failed.run_id and for_other_period))) end)
    offset 0) r,
-- The claim works the period out afresh if once_per has changed (each kind of period has a length of
-- its own), or if the tenant's zone was not known.
lateral (select length(r.period) = length(e.period) and (found is null or r.for_other_period) as keeps_period) p
