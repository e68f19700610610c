-- Everything that job_status.warning says, a row each. "state" is the state that the warning gives
-- its job: "error" fails health, "missed" fails health --strict, and any other fails nothing.
-- "stuck" is for upkeep that cannot go on. It fails health --strict, and leaves the job's state alone.
create or replace view pgsched._warnings as
select job, 'missed' as state, case count(*)
    when 1 then format('The one-off%s%s at %s UTC did not run.',
        ' "' || nullif(min(key), '') || '"', ' of tenant "' || nullif(min(tenant), '') || '"',
        to_char(min(scheduled_at) at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS'))
    else format('%s one-offs did not run.', count(*)) end as warning
from pgsched._reported_one_offs group by job
union all
select job, 'missed', format(
    'It keeps leaving tenants out: at %s recent instants, some could not start within expires_after. '
    'Add workers, or raise expires_after.', instants)
from pgsched._left_out
union all
select job, case when bool_or(late) then 'missed' end, format(
    '%s reopened%s, and not run since. Run it with trigger --period, or dismiss this.',
    case when min(period) = max(period) then 'The period ' || min(period) || ' was'
         else format('Periods from %s to %s were', min(period), max(period)) end,
    case when count(distinct (key, tenant)) > 1 then format(' in %s lanes', count(distinct (key, tenant)))
         else ' for tenant "' || nullif(min(tenant), '') || '"' end)
from pgsched._unrun_periods group by job
union all
select job, 'held', case count(*)
    when 1 then format('Nothing starts%s%s%s until %s.',
        ' for ' || case min(key) when '' then 'the declared schedule' else 'schedule "' || min(key) || '"' end,
        case when min(key) is null then ' for' else ' of' end || ' tenant "' || min(tenant_id) || '"',
        ' under the hold on ' || pgsched._current_name(min(made_with::jsonb ->> 0)) || ',',
        coalesce(to_char(min(until) at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"'), 'it is resumed'))
    else format('%s holds keep %s from starting. See them in pgsched.pauses.', count(*),
        case when bool_or(key is null and tenant_id is null) then 'all its runs' else 'some of its runs' end) end
from pgsched._pauses where hold group by job
union all
-- Only if each pause of the whole job has an end.
select name, 'paused', to_char(max(until) at time zone 'UTC', '"It resumes at" YYYY-MM-DD HH24:MI:SS "UTC."')
from pgsched._jobs j cross join unnest(paused_by) pause
left join pgsched._pauses p on p.job = j.name and p.made_with = pause
where j.paused group by name having bool_and(until is not null and not hold)
union all
select job, 'auto-paused', format('%s%s%s',
    case when count(*) > 1 then format('%s lanes wait for a resume. One of them: ', count(*)) end,
    (array_agg(nullif(concat_ws(' of ', 'schedule "' || schedule_key || '"', 'tenant "' || tenant_id || '"'), '')
               order by tenant_id, schedule_key))[1] || ': ',
    (array_agg(reason order by tenant_id, schedule_key))[1])
from pgsched._auto_paused group by job
union all
select job, state, warning from pgsched._job_warnings;
