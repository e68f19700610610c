-- One tenant's latest runs of some jobs in a period, by instant. No index starts with the tenant, so
-- this strides back through each job's runs. A stride scans a few entries of the index, and then
-- probes the instant that it has reached for the tenant, however large that instant is.
-- A gap of one of the $fan_outs has no tenant. It is listed if the tenant ran before it, in its zone.
-- The other jobs are not searched before $others_since. Locks: nothing.
select r.* from unnest($jobs::text[]) j (name),
lateral (select j.name = any ($fan_outs::text[]) as fans_out) kind,
lateral (select greatest(
    $since::timestamptz, case when not fans_out then $others_since::timestamptz end, '-infinity') as since) period,
lateral (
    with recursive strides (newer, older) as (
        select null::timestamptz, coalesce($before::timestamptz, 'infinity')
        union all
        select s.older, coalesce((
            select scheduled_at from pgsched.runs where job = j.name and scheduled_at < s.older
            order by scheduled_at desc offset 100 limit 1), '-infinity')
        from strides s where s.older > period.since
    ), found as materialized (
        select id, job, scheduled_at, tenant_id, schedule_key, outcome, origin, attempt, duration, will_retry,
            error, missed_count, time_zone
        from strides s, lateral (
            select * from pgsched.runs
            where job = j.name and scheduled_at > s.older and scheduled_at < s.newer and tenant_id = $tenant_id::text
            union all
            select * from pgsched.runs where job = j.name and scheduled_at = s.older and tenant_id = $tenant_id::text
            union all
            select * from pgsched.runs
            where fans_out and job = j.name and scheduled_at > s.older and scheduled_at < s.newer and tenant_id is null
            union all
            select * from pgsched.runs where fans_out and job = j.name and scheduled_at = s.older and tenant_id is null
            order by scheduled_at desc, id desc offset 0) in_stride
        where s.newer is not null and scheduled_at >= period.since)
    select * from found
    where ($outcome::text is null or outcome = $outcome::text)
        and (tenant_id is not null or outcome = 'missed' and (
            select true from found own
            where own.tenant_id is not null and own.scheduled_at < found.scheduled_at
                and own.time_zone = found.time_zone limit 1))
    limit $most::integer + $skip::integer) r
order by r.scheduled_at desc, r.id desc limit $most::integer offset $skip::integer
