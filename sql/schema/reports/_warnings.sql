-- Everything that job_status.warning says, a row each. "state" is the state that the warning gives
-- its job: "error" fails health, "missed" fails health --strict, and null fails nothing.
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
select job, case when fails_health then 'error' end, warning from pgsched._job_warnings;
