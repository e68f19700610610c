-- Lifts one hold or timed pause of a job, leaves every other pause alone, and records that. Gives no
-- row if it has ended already. Locks: its schedules.
select resumed, pgsched._audit('resume', job, key, tenant_id, $by::text, $reason::text,
    jsonb_build_object('count', resumed, 'hold', nullif(hold, false)))::text
from (
    select *, pgsched._resume(job, key, tenant_id, made_with, null) as resumed from pgsched._pauses
    where id = $id::bigint and job = (select pgsched._first_name($job::text)) offset 0) lifted
