-- Makes an occurrence that this worker already holds, if its job has room and its lane is free.
-- Locks: the row it writes. Keeps true: the unique index decides who heads the lane.
with checks as (
    select coalesce((select count(*) from pgsched._occurrences
                     where state = 'running' and job = $job::text) >= $most::integer, false) as crowded,
        $origin::text = 'schedule' and (
            exists (select from pgsched._schedules
                    where job = $job::text and tenant_id is null and key is null and paused)
            or exists (select from pgsched._paused_tenants
                       where job = $job::text and key = '' and tenant = coalesce($tenant::text, '')
                           and resumed_at is null)) as paused,
        $exclusive::boolean and exists (
            select from pgsched._occurrences
            where job = $job::text and key = '' and tenant = coalesce($tenant::text, '') and state = 'waiting') as queued
), started as (
    insert into pgsched._occurrences (
        job, key, tenant, scheduled_at, run_at, origin, time_zone, exclusive, recoverable,
        state, worker, started_at, token, attempt)
    select $job::text, '', coalesce($tenant::text, ''), $scheduled_at::timestamptz, clock_timestamp(), $origin::text,
        $time_zone::text, $exclusive::boolean, $recoverable::boolean,
        'running', $worker::text, clock_timestamp(), 1, 1
    from checks where not (crowded or paused or queued)
    on conflict (job, key, tenant) where state <> 'waiting' and exclusive do nothing
    returning id
)
select crowded, paused, (select id from started) as id from checks
