-- The zones in which the planner fanned a round out. Without zones, one is enough. Locks: nothing.
select distinct time_zone from (
    select time_zone from pgsched.runs
    where job = any (pgsched._all_names($upstream::text)) and {{in_round}}
        and tenant_id is not null and origin in ('schedule', 'catch-up')
    limit case when $zones::text[] is null then 1 end) planned
