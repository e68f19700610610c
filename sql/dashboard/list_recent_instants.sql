-- Each job's latest instants before a time, oldest first, with one word for what the history says.
-- Steps from instant to instant through the index, and looks up the outcomes of at most $sample
-- lanes of each, so the size of a fan-out does not matter. Where the sample cannot tell, the word
-- is "mixed". "recovered" means that every lane succeeded, but not at once. "gap" is the number of
-- missed instants that end with this one. A gap stays missed until both its ends have run.
-- Locks: nothing.
with recursive steps (job, first_name, names, scheduled_at, n) as (
    select job, pgsched._first_name(job), pgsched._all_names(job), coalesce($before::timestamptz, 'infinity'), 0
    from unnest($jobs::text[]) job
    union all
    select s.job, s.first_name, s.names, earlier.scheduled_at, s.n + 1
    from steps s, lateral (
        select r.scheduled_at from unnest(s.names) name, lateral (
            select scheduled_at from pgsched.runs where job = name and scheduled_at < s.scheduled_at
            order by scheduled_at desc limit 1) r
        order by r.scheduled_at desc limit 1) earlier
    where s.n < $most::integer)
select s.job, s.scheduled_at, judged.*
from steps s, lateral (
    with sample as materialized (
        select schedule_key, tenant_id, missed_from, case when occurrence_id is null then missed_count end as gap
        from pgsched.runs
        where job = any (s.names) and scheduled_at = s.scheduled_at and outcome <> 'succeeded'
        limit $sample::integer
    ), lanes as materialized (
        select lane.outcome from sample r,
            lateral (select * from pgsched._recorded_outcome(s.first_name, r.schedule_key, r.tenant_id, s.scheduled_at)
                     offset 0) lane
        where case when r.tenant_id is null and lane.outcome = 'missed'
                   then not pgsched._gap_was_filled(s.first_name, r.schedule_key, s.scheduled_at) else true end)
    select max(gap) as gap, case
        when count(*) = 0 then 'succeeded'
        when exists (select from lanes where outcome = 'failed') then 'failed'
        when bool_or(gap > 1 and (
            select true from pgsched.runs where job = any (s.names) and scheduled_at = sample.missed_from
            limit 1) is null) then 'missed'
        when count(*) = $sample::integer then 'mixed'
        else coalesce((select min(outcome) from lanes where outcome <> 'succeeded'), 'recovered') end as word
    from sample) judged
where s.n > 0
order by s.job, s.scheduled_at
