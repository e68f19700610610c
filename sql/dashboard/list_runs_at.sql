-- The first runs of some instants, the latest instant first, for one tenant or all. Locks: nothing.
select r.* from unnest($instants::timestamptz[]) i (scheduled_at), lateral (
    select id, scheduled_at, tenant_id, schedule_key, outcome, origin, attempt, duration,
        pgsched._excerpt(error, 200) as error, missed_count
    from pgsched.runs
    where job = $job::text and scheduled_at = i.scheduled_at
        and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    order by tenant_id limit $most::integer) r
order by r.scheduled_at desc, r.tenant_id, r.id desc limit $most::integer
