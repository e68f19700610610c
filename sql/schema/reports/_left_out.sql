-- Jobs that keep leaving tenants out: at two or more of the last three instants, some could not
-- start within expires_after. Under time_zone="tenant" each zone has instants of its own, so there
-- the last three days count too.
create or replace view pgsched._left_out as
select e.job, count(*) as instants
from pgsched._expired_instants e
-- The range is always true. It keeps the estimated cost low: see job_status.
where e.scheduled_at between (select '-infinity'::timestamptz) and (select 'infinity'::timestamptz)
    and (select true from pgsched._dismissed where run_id = e.run_id) is null
    and (select enabled and not paused and (
        (definition #>> '{policy,time_zone}' = 'tenant' and e.scheduled_at > statement_timestamp() - interval '3 days')
        or 3 > (
            -- Steps through the later instants, and stops at the third that was no trigger's.
            with recursive later (at, origin) as (
                select e.scheduled_at, 'manual'
                union all
                select next.* from later, lateral (
                    select first.* from unnest(pgsched._all_names(e.job)) each_name, lateral (
                        select scheduled_at, origin from pgsched.runs
                        where job = each_name and scheduled_at > later.at order by scheduled_at limit 1) first
                    order by scheduled_at limit 1) next)
            select count(*) from (select from later where origin <> 'manual' limit 3) scheduled))
        from pgsched._jobs where name = e.job)
group by e.job having count(*) >= 2;
