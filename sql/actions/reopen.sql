-- Reopens a period in one lane, and records that. '' means no key, or no tenant.
-- Locks: what _reopen locks.
select pgsched._audit('reopen', job, $key::text, nullif($tenant_id::text, ''), $by::text, $reason::text,
    jsonb_build_object('period', $period::text, 'count', pgsched._reopen(job, $period::text, $key::text, $tenant_id::text)))::text
from pgsched._first_name($job::text) job
