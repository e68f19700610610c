-- One instant's failures that no later run has replaced, for the tenants or keys that hold a text.
-- Locks: nothing.
select id, tenant_id, schedule_key, scheduled_at, error_code, left(error, 500) as error, will_retry
from pgsched.runs r
where job = $job::text and scheduled_at = $at::timestamptz and outcome = 'failed'
    and ($text::text = ''
        or strpos(lower(concat(tenant_id, ' ', schedule_key) collate "default"), lower($text::text)) > 0)
    and not {{followed}}
limit $most::integer
