-- Each job's latest instants before a time, oldest first, with one word for what the history says.
-- Steps from instant to instant through the index, and looks up the outcomes of at most $sample
-- lanes of each, so the size of a fan-out does not matter. Where the sample cannot tell, the word
-- is "mixed". "recovered" means that every lane succeeded, but not at once. Locks: nothing.
with recursive steps (job, scheduled_at, n) as (
    select job collate "C", coalesce($before::timestamptz, 'infinity'), 0 from unnest($jobs::text[]) job
    union all
    select s.job, earlier.scheduled_at, s.n + 1
    from steps s, lateral (
        select scheduled_at from pgsched.runs where job = s.job and scheduled_at < s.scheduled_at
        order by scheduled_at desc limit 1) earlier
    where s.n < $most::integer)
select s.job, s.scheduled_at, case
    when sample.runs = 0 then 'succeeded'
    when sample.failed then 'failed'
    when sample.runs = $sample::integer then 'mixed'
    else coalesce(sample.other, 'recovered') end as word
from steps s, lateral (
    select count(*) as runs, bool_or(outcome = 'failed') as failed,
        min(outcome) filter (where outcome <> 'succeeded') as other
    from (
        select lane.outcome from (
            select schedule_key, tenant_id from pgsched.runs
            where job = s.job and scheduled_at = s.scheduled_at and outcome <> 'succeeded'
            limit $sample::integer) r,
        pgsched._recorded_outcome(s.job, r.schedule_key, r.tenant_id, s.scheduled_at) lane) lanes) sample
where s.n > 0
order by s.job, s.scheduled_at
