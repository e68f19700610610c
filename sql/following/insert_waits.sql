-- Makes a wait for each lane that follows another job, and gives those jobs and how many lanes.
-- A follower that takes its upstream's instants one for one knows at once what it waits for.
-- Locks: the rows it writes. Keeps true: a lane has one wait for an instant. A backfill takes over
-- the wait that a skip has left.
with lanes as materialized (
    select * from ({{lanes}} offset 0) l where origin <> 'manual' and problem is null
), followers as materialized (
    select name, upstream, takes_instants and not (
            pgsched._depends_on_tenants((select timing from pgsched._schedules
                                         where job = name and tenant_id is null and key is null))
            and pgsched._runs_once_a_round(name)) as one_for_one,
        (select per_tenant from pgsched._jobs u where u.name = j.upstream) as upstream_per_tenant
    from pgsched._jobs j where name = any (array(select distinct job from lanes)) and upstream is not null
), waiting as materialized (
    select l.*, f.upstream as upstream_job, f.one_for_one and l.key = '' as knows, f.upstream_per_tenant
    from lanes l join followers f on f.name = l.job
), written as (
    insert into pgsched._waits as w (
        job, key, tenant, scheduled_at, origin, time_zone, args, request_id, expires_at, period, for_other_period,
        queues, upstream, upstream_at, upstream_tenant, look_at)
    select distinct on (job, scheduled_at, tenant, key, period)
        job, key, tenant, scheduled_at, origin, time_zone, args, request_id, expires_at, period, for_other_period,
        when_busy = 'wait', upstream_job, case when knows then scheduled_at end,
        case when not knows then null when upstream_per_tenant then nullif(tenant, '') else '' end,
        $now::timestamptz
    from waiting
    on conflict (job, scheduled_at, tenant, key, period) do update
    set (origin, time_zone, args, request_id, expires_at, queues, upstream, upstream_at, upstream_tenant, wall, look_at, run_id)
        = (excluded.origin, excluded.time_zone, excluded.args, excluded.request_id, excluded.expires_at, excluded.queues,
           excluded.upstream, excluded.upstream_at, excluded.upstream_tenant, null, excluded.look_at, null)
    where w.run_id is not null
)
select array(select name from followers) as followers, (select count(*) from waiting) as lanes
