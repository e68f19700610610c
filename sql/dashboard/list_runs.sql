-- The latest runs of some jobs in a period, by instant. The runs of one instant keep the order of the
-- index, so that a large one is not sorted for each page. Locks: nothing.
select r.* from unnest($jobs::text[]) j (name), lateral (
    select *, row_number() over () as place from (
        select id, job, scheduled_at, tenant_id, schedule_key, outcome, origin, attempt, duration, will_retry,
            error, missed_count
        from pgsched.runs
        where job = j.name and scheduled_at >= coalesce($since::timestamptz, '-infinity')
            and scheduled_at < coalesce($before::timestamptz, 'infinity')
            and ($outcome::text is null or outcome = $outcome::text)
        order by scheduled_at desc limit $most::integer + $skip::integer) latest) r
order by r.scheduled_at desc, r.job, r.place limit $most::integer offset $skip::integer
