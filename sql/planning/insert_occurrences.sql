-- Gives each lane's instant an occurrence, or a row of the history that says why not.
-- Locks: the rows it writes. It waits only for workers' statements: users never write a lane.
-- Keeps true: the unique index decides who heads a lane, and the oldest instant tries first.
-- Nothing overtakes a waiter, except that live instants go before backfills.
with candidates as materialized (
    select nextval('pgsched._occurrence_ids') as id, l.*,
        case when l.origin not in ('schedule', 'catch-up') then $now::timestamptz
             when l.jitter = 0 then l.scheduled_at
             else l.scheduled_at + make_interval(secs => l.jitter * ('x' || left(encode(sha256(
                convert_to(l.job || '/' || l.key || '/' || l.tenant, 'UTF8')), 'hex'), 7)
             )::bit(28)::integer / 268435456) end as run_at,
        -- A worker of schema 1 would take the period from the instant, and knows no upstream.
        case when l.for_other_period or l.upstream is not null then 2 else 1 end as needs_version
    from ({{lanes}} offset 0) l
), heads as (
    insert into pgsched._occurrences (
        id, job, key, tenant, scheduled_at, run_at, expires_at, origin, time_zone, args, request_id,
        exclusive, state, period, for_other_period, needs_version, upstream)
    select id, job, key, tenant, scheduled_at, run_at, expires_at, origin, time_zone, args, request_id,
        exclusive, 'pending', period, for_other_period, needs_version, upstream
    from candidates c
    where problem is null and case
        when not exclusive or not exists (select from pgsched._occurrences where state = 'waiting') then true
        else coalesce((
            select origin = 'backfill' and c.origin <> 'backfill' from pgsched._occurrences
            where job = c.job and key = c.key and tenant = c.tenant and state = 'waiting'
            order by origin = 'backfill' limit 1), true) end
    on conflict (job, key, tenant) where state <> 'waiting' and exclusive do nothing
    returning id
), rest as materialized (
    select c.*, head.id as blocked_by,
        c.problem is null and (
            when_busy in ('wait', 'replace') or coalesce(head.excuses, false)
            or (when_busy = 'queue' and (
                select true from pgsched._occurrences
                where job = c.job and key = c.key and tenant = c.tenant and state = 'waiting'
                    and (origin = 'backfill') is false limit 1) is null)) as waits
    from (
        -- A full join can only hash or merge, so no stale estimate makes this quadratic.
        select c.* from candidates c full join heads h on h.id = c.id
        where h.id is null and (select count(*) from heads) < (select count(*) from candidates)
        offset 0) c
    left join lateral (
        -- A worker that has missed two heartbeats may be dead. In doubt, the instant waits.
        -- So does another once_per period behind a run that has been deferred, and any instant
        -- behind an expired occurrence that another statement is about to drop.
        select id, origin = 'backfill' or (deferred_attempt is not null and period <> c.period)
            or (attempt = 0 and expires_at <= $now::timestamptz) or case
            when worker is null then crashes > 0
            else coalesce((select seen_at < clock_timestamp() - pgsched._two_missed_beats()
                           from pgsched._workers w where w.id = o.worker), true) end as excuses
        from pgsched._occurrences o
        where job = c.job and key = c.key and tenant = c.tenant and state <> 'waiting' and exclusive
        limit 1) head on true
), waiters as (
    insert into pgsched._occurrences (
        id, job, key, tenant, scheduled_at, run_at, expires_at, origin, time_zone, args, request_id,
        exclusive, state, period, for_other_period, needs_version, upstream)
    select id, job, key, tenant, scheduled_at, run_at, expires_at, origin, time_zone, args, request_id,
        exclusive, 'waiting', period, for_other_period, needs_version, upstream
    from rest where waits
), replaced as (
    select id from pgsched._drop(array(
        select old.ctid from rest c, lateral (
            select ctid from pgsched._occurrences
            where job = c.job and key = c.key and tenant = c.tenant and state = 'waiting'
                and (origin = 'backfill') is false and origin = 'catch-up'
            for update skip locked) old
        where c.waits and c.when_busy = 'replace'),
        'missed', 'A newer catch-up took its place. The policy is missed="run-once".')
    where exists (select from rest where when_busy = 'replace')
), recorded as (
    insert into pgsched.runs (
        job, schedule_key, tenant_id, scheduled_at, origin, outcome, error_code, error, time_zone,
        args, request_id, blocked_by, period, for_other_period)
    select job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin,
        case when problem is null then 'skipped-overlap' else 'failed' end,
        case when problem is not null then 'INVALID_TENANT' end, problem, time_zone,
        case when problem is not null then args end, request_id,
        case when problem is null then blocked_by end, period, for_other_period
    from rest where not waits
    returning id
)
select (select count(*) from heads) + (select count(*) from rest where waits) as planned,
    (select count(*) from candidates) as lanes,
    array(select id from recorded union all select id from replaced) as runs
