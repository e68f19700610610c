-- One tenant's latest runs of some jobs in a period, by instant. No index starts with the tenant, so
-- this strides back through each job's runs. A stride scans a few entries of the index, and then
-- probes the instant that it has reached for the tenant, however large that instant is.
-- Locks: nothing.
select r.* from unnest($jobs::text[]) j (name), lateral (
    with recursive strides (newer, older) as (
        select null::timestamptz, coalesce($before::timestamptz, 'infinity')
        union all
        select s.older, coalesce((
            select scheduled_at from pgsched.runs where job = j.name and scheduled_at < s.older
            order by scheduled_at desc offset 100 limit 1), '-infinity')
        from strides s where s.older > coalesce($since::timestamptz, '-infinity'))
    select id, job, scheduled_at, tenant_id, schedule_key, outcome, origin, attempt, duration, will_retry,
        error, missed_count
    from strides s, lateral (
        select * from pgsched.runs
        where job = j.name and scheduled_at > s.older and scheduled_at < s.newer and tenant_id = $tenant_id::text
        union all
        select * from pgsched.runs
        where job = j.name and scheduled_at = s.older and tenant_id = $tenant_id::text
        order by scheduled_at desc, id desc offset 0) found
    where s.newer is not null and scheduled_at >= coalesce($since::timestamptz, '-infinity')
        and ($outcome::text is null or outcome = $outcome::text)
    limit $most::integer + $skip::integer) r
order by r.scheduled_at desc, r.id desc limit $most::integer offset $skip::integer
