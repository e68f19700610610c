-- A page of the audit, newest row first. A null filter means all. Locks: nothing.
select at, actor, action, job, schedule_key, tenant_id, reason, details::text, request_id, database_role, id
from pgsched.audit
where ($jobs::text[] is null or job = any (array(
        select unnest(pgsched._all_names(name)) from unnest($jobs::text[]) name)))
    and ($key::text is null or schedule_key = $key::text)
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and ($action::text is null or action = $action::text)
    and ($actor::text is null or lower(actor) = lower($actor::text))
    and ($since::timestamptz is null or at >= $since::timestamptz)
    and ($until::timestamptz is null or at < $until::timestamptz)
    and ($request_id::bigint is null or request_id = $request_id::bigint)
    and ($before::bigint is null or id < $before::bigint)
order by id desc limit $most::integer
