-- Each job's latest instants before a time, oldest first, with one word for each.
-- Steps from instant to instant through the index, and reads at most $sample runs of each, so the
-- size of a fan-out does not matter. Where that leaves doubt, the word is "mixed". Locks: nothing.
with recursive steps (job, scheduled_at, n) as (
    select job collate "C", coalesce($before::timestamptz, 'infinity'), 0 from unnest($jobs::text[]) job
    union all
    select s.job, earlier.scheduled_at, s.n + 1
    from steps s, lateral (
        select scheduled_at from pgsched.runs where job = s.job and scheduled_at < s.scheduled_at
        order by scheduled_at desc limit 1) earlier
    where s.n < $most::integer)
select s.job, s.scheduled_at, case
    when odd.runs = 0 then 'succeeded'
    when (
        select true from unnest(odd.failures) f (id),
            lateral (select * from pgsched.runs where id = f.id limit 1) r
        where not r.will_retry and not {{followed}} limit 1) then 'failed'
    when odd.runs = $sample::integer then 'mixed'
    when odd.other is not null then odd.other
    when (
        select true from unnest(odd.failures) f (id),
            lateral (select * from pgsched.runs where id = f.id limit 1) r
        where r.will_retry and not {{followed}} limit 1) then 'unfinished'
    else 'recovered' end as word
from steps s, lateral (
    select count(*) as runs, array_agg(id) filter (where outcome = 'failed') as failures,
        min(split_part(outcome, '-', 1)) filter (where outcome <> 'failed') as other
    from (
        select id, outcome from pgsched.runs
        where job = s.job and scheduled_at = s.scheduled_at and outcome <> 'succeeded'
        limit $sample::integer) sampled) odd
where s.n > 0
order by s.job, s.scheduled_at
