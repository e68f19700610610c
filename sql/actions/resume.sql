-- Lifts the listed pauses, or of them only those of the whole job, and records that.
-- Locks: what _resume_listed locks.
select resumed, pgsched._audit('resume', job, $key::text, nullif($tenant_id::text, ''), $by::text, $reason::text,
    jsonb_build_object('count', resumed, 'left_own_pauses', nullif($only_job::boolean, false)))::text
from (
    select job, pgsched._resume_listed(job, case when not $only_job::boolean then $ids::bigint[] else array(
        select id from pgsched._pauses_in_force p
        where p.job = named.job and kind = 'job' and id = any ($ids::bigint[])) end) as resumed
    from pgsched._first_name($job::text) named (job) offset 0) done
