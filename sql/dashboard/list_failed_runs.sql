-- One instant's failures that no later run has repaired, for the tenants or keys that hold a text.
-- Locks: nothing.
select id, tenant_id, schedule_key, scheduled_at, error_code, pgsched._excerpt(error, 500) as error,
    will_retry and exists (select from pgsched._occurrences where id = r.occurrence_id) as will_retry
from pgsched.runs r
where job = $job::text and scheduled_at = $at::timestamptz and outcome = 'failed'
    and ($text::text = ''
        or strpos(lower(concat(tenant_id, ' ', schedule_key) collate "default"), lower($text::text)) > 0)
    and id + 0 = (select run_id from pgsched._recorded_outcome(r.job, r.schedule_key, r.tenant_id, r.scheduled_at))
limit $most::integer
