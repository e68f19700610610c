-- The seconds that each instant's runs took, and that they started late. A fan-out is sampled
-- from both ends, as its tenants start in order. Only a first attempt that the schedule started
-- has a lag. Locks: nothing.
select i.scheduled_at,
    percentile_cont(0.5) within group (order by duration) as median_duration, max(duration) as most_duration,
    percentile_cont(0.5) within group (order by lag) as median_lag, max(lag) as most_lag
from unnest($instants::timestamptz[]) i (scheduled_at), unnest(pgsched._all_names($job::text)) name, lateral (
    select extract(epoch from duration)::float8 as duration,
        case when attempt = 1 and origin = 'schedule'
             then greatest(extract(epoch from started_at - i.scheduled_at), 0)::float8 end as lag
    from (
        (select id, duration, started_at, attempt, origin from pgsched.runs
         where job = name and scheduled_at = i.scheduled_at order by tenant_id limit $sample::integer)
        union
        (select id, duration, started_at, attempt, origin from pgsched.runs
         where job = name and scheduled_at = i.scheduled_at order by tenant_id desc limit $sample::integer)
    ) ends) sampled
group by i.scheduled_at
