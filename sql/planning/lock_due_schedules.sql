-- Takes up to $most due schedules of the jobs in a manifest, with their jobs' policies. The guard keeps
-- those that need newer code than schema 1's in an index of their own, so there are two to look in.
-- Locks: the schedules it returns, and at most as many more; never waits.
-- Keeps true: one planner at a time reads a checkpoint and moves it.
select s.id, s.job, s.key, s.tenant_id, s.timing::text, s.args::text, s.paused, s.checkpoint, s.wake_at,
    s.earlier::text, s.error, j.policy, j.disabled_from, j.disabled_until,
    s.calendars, s.earlier_calendars::text,
    s.calendars is not null or coalesce(s.timing ? 'calendar' or s.earlier::text like '%calendar%', false)
        as has_calendar,
    j.takes_instants and s.key is null as takes_instants,
    j.paused and s.follows_job and not s.paused as stray,
    exists (select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting') as backfilling,
    s.rewound_from > s.checkpoint as rewound,
    coalesce($now::timestamptz, statement_timestamp()) as now
from (
    select * from (
        select * from pgsched._schedules s where fans_out = $fans_out::boolean and {{due}}
        order by wake_at limit $most::integer for update skip locked) for_any_worker
    union all
    select * from (
        select * from pgsched._schedules s where guarded_fans_out = $fans_out::boolean and {{due}}
        order by wake_at limit $most::integer for update skip locked) guarded
    order by wake_at limit $most::integer) s,
lateral (select * from pgsched._jobs where name = s.job offset 0) j
