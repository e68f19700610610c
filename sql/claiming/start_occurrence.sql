-- Makes an occurrence that this worker already holds, or says what stands in its way. Without
-- $may_start it only looks, so that a busy lane is found at once even when every slot is taken.
-- Locks: the row it writes. Keeps true: the unique index decides who heads the lane.
with lane as not materialized (
    select $job::text as job, coalesce($tenant::text, '') as tenant,
        $tenant::text is not null and ($once_per_tenant::boolean or exists (
            select from pgsched._jobs where name = $job::text and once_per_tenant)) as shares_period
), checks as (
    select coalesce((select count(*) from pgsched._occurrences
                     where state = 'running' and job = lane.job) >= $most::integer, false)
        or (lane.tenant <> '' and $most_for_tenant::integer is not null and (
            select count(*) from pgsched._occurrences
            where state = 'running' and job = lane.job and tenant = lane.tenant) >= $most_for_tenant::integer) as at_limit,
        -- A process that only calls run_now has no worker to lift a hold whose time is up.
        exists (select from pgsched._holds(lane.job, '', lane.tenant)
                where coalesce(until > statement_timestamp(), true)) as held,
        $origin::text = 'schedule' and (
            exists (select from pgsched._schedules
                    where job = lane.job and tenant_id is null and key is null and paused)
            or exists (select from pgsched._paused_tenants
                       where job = lane.job and key = '' and tenant = lane.tenant
                           and resumed_at is null)) as paused,
        -- The head and the waiters are in two different indexes.
        $exclusive::boolean and (
            exists (select from pgsched._occurrences
                    where job = lane.job and key = '' and tenant = lane.tenant
                        and state <> 'waiting' and exclusive)
            or exists (select from pgsched._occurrences
                       where job = lane.job and key = '' and tenant = lane.tenant
                           and state = 'waiting')
            or (shares_period and exists (
                select from pgsched._occurrences
                where state = 'running' and job = lane.job and tenant = lane.tenant))) as lane_busy
    from lane
), allowed as (
    select from checks where $may_start::boolean and not (held or at_limit or paused or lane_busy)
), started as (
    insert into pgsched._occurrences (
        job, key, tenant, scheduled_at, run_at, origin, time_zone, exclusive, recoverable,
        state, worker, started_at, token, attempt, shares_period, args)
    select job, '', tenant, $scheduled_at::timestamptz, clock_timestamp(), $origin::text,
        $time_zone::text, $exclusive::boolean, false,
        'running', $worker::text, clock_timestamp(), 1, 1, shares_period, $args::text::jsonb
    from lane, allowed
    on conflict (job, key, tenant) where state <> 'waiting' and exclusive do nothing
    returning id
)
select (select id from started) as id, held, paused, at_limit, (select shares_period from lane),
    lane_busy or (exists (select from allowed) and not exists (select from started)) as lane_busy
from checks
