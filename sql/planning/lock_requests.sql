-- Takes the oldest open requests of the jobs in a manifest, of one $group: 'plain' triggers, which
-- need no look-up, any other 'trigger', or a 'repair', which is a backfill or a re-run.
-- Locks: the requests it returns; never waits.
-- Keeps true: a request is not carried out before an earlier cancellation of its job.
select r.id, r.kind, r.job, r.key, r.tenant_id, r.args::text, r.since, r.until, r.force, r.created_at, r.period,
    r.since is not null as has_instant, r.run_ids,
    (select policy from pgsched._jobs where name = r.job) as policy,
    coalesce($now::timestamptz, statement_timestamp()) as now
from pgsched._requests r
where done_at is null and kind in ('trigger', 'backfill', 'rerun')
    and (retry_at is null or coalesce(guarded_retry_at, retry_at) <= coalesce($now::timestamptz, statement_timestamp()))
    and (select true from pgsched._manifests m where manifest = $manifest::text and m.job = r.job)
    and $group::text = case
        when kind <> 'trigger' then 'repair'
        when key = '' and retry_at is null and not (
            -- A calendar may have moved its instant out of its period.
            select per_tenant or (r.since is not null and coalesce(definition -> 'timing' ? 'calendar', false))
            from pgsched._jobs where name = r.job)
        then 'plain' else 'trigger' end
    and (select true from pgsched._requests stop
         where stop.done_at is null and stop.kind in ('cancel', 'unschedule')
             and stop.job = r.job and stop.id < r.id limit 1) is null
order by id limit $most::integer
for update skip locked
