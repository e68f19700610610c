-- The newest instants of a period that have a run or an occurrence. Locks: nothing.
-- It steps from instant to instant, so the size of a fan-out does not matter.
with recursive recorded (at, place) as (
    select $until::timestamptz, 0
    union all
    select (select max((
        select scheduled_at from pgsched.runs
        where job = each_name and scheduled_at >= $since::timestamptz and scheduled_at < r.at
            and (schedule_key = $key::text or ($key::text = '' and schedule_key is null))
            and ($tenant_id::text is null or tenant_id = $tenant_id::text)
            and ($zone::text is null or time_zone = $zone::text)
        order by scheduled_at desc limit 1)) from unnest(pgsched._all_names($job::text)) each_name), place + 1
    from recorded r where at is not null and place < $most::integer
)
select at from recorded where place > 0 and at is not null
union
select scheduled_at from pgsched._unfinished
where job = $job::text and (schedule_key = $key::text or ($key::text = '' and schedule_key is null))
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and ($zone::text is null or time_zone = $zone::text)
    and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
order by 1 desc limit $most::integer
