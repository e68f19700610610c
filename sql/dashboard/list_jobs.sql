-- The jobs with a name, now or before, that holds a text, each with every state that holds
-- for it: a worse one hides the others in job_status.state. Locks: nothing.
with warned as materialized (
    select job, array_agg(state) as states from pgsched._warnings where state <> 'paused' group by job)
select s.*, statement_timestamp() as now, case when enabled then array_remove(warned.states || array[
    state, case when failing > 0 then 'failing' end, case when overdue then 'overdue' end,
    case when paused then 'paused' end, case when workers = 0 then 'no worker' end], null)
    else array[state] end as states
from (
    select * from pgsched.job_status
    where strpos(job, $text::text) > 0 or first_name in (select job from pgsched._names where strpos(name, $text::text) > 0)
    offset 0) s
left join warned on warned.job = s.first_name
order by s.job
