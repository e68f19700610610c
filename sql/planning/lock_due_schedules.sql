-- Takes up to $most due schedules of the jobs in a manifest, with their jobs' policies.
-- With $ahead it leaves out those whose lane is busy, as it may be free by their instant.
-- With $own_zones it takes only those of one tenant, in that tenant's zone.
-- Locks: the schedules it returns; never waits.
-- Keeps true: one planner at a time reads a checkpoint and moves it. A schedule that is stored again
-- is not planned until its removal has been carried out, which would cancel its new occurrences.
select s.id, s.job, s.key, s.tenant_id, s.timing::text, s.args::text, s.paused, s.checkpoint,
    s.earlier::text, s.error, j.policy, j.disabled_from, j.disabled_until,
    exists (select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting') as backfilling,
    s.rewound_from > s.checkpoint as rewound,
    coalesce($now::timestamptz, statement_timestamp()) as now
from (
    select * from pgsched._schedules s
    where fans_out = $fans_out::boolean and wake_at <= coalesce($now::timestamptz, statement_timestamp())
        and (select true from pgsched._manifests m where manifest = $manifest::text and m.job = s.job)
        and (s.key is null or s.job <> all (array(
            select distinct job from pgsched._requests where done_at is null and kind = 'unschedule')))
        and (not $own_zones::boolean or (s.tenant_id is not null and s.timing ->> 'time_zone' = 'tenant'))
        and (not $ahead::boolean or (
            select true from pgsched._occurrences o
            where o.job = s.job and o.key = coalesce(s.key, '') and o.tenant = coalesce(s.tenant_id, '')
                and state <> 'waiting' and exclusive limit 1) is null)
    order by wake_at limit $most::integer
    for update skip locked) s,
lateral (select * from pgsched._jobs where name = s.job offset 0) j
