-- A page of the history, newest row first. A null filter means all. Locks: nothing.
select * from pgsched.runs
where ($names::text[] is null or job = any ($names::text[]))
    and ($key::text is null or schedule_key = $key::text or ($key::text = '' and schedule_key is null))
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and ($outcome::text is null or outcome = $outcome::text)
    and ($since::timestamptz is null or scheduled_at >= $since::timestamptz)
    and ($until::timestamptz is null or scheduled_at < $until::timestamptz)
    and ($request_id::bigint is null or request_id = $request_id::bigint)
    and ($before::bigint is null or id < $before::bigint)
    and ($ids::bigint[] is null or id = any ($ids::bigint[]))
order by id desc limit $most::integer offset $skip::bigint
