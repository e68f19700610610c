-- Dismisses those of some runs that are still reported, and records that.
-- Locks: the rows it adds to _dismissed, which no worker waits for.
with job as (select pgsched._first_name($job::text) as name), dismissed as (
    insert into pgsched._dismissed
    (select run_id from pgsched._failing where job = (select name from job)
     union select run_id from pgsched._unrun_one_offs where job = (select name from job)
     union select run_id from pgsched._expired_instants where job = (select name from job))
    intersect select unnest($ids::bigint[])
    order by 1
    on conflict do nothing returning run_id
)
select count(*) as dismissed, pgsched._audit('dismiss', (select name from job), null, $tenant_id::text, $by::text,
    $reason::text, jsonb_build_object('count', count(*)))::text
from dismissed
