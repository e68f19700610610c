-- Has the planner visit up to $most schedules of each job of a manifest, which it last planned with
-- other calendars than those in force. Gives how many there were.
-- Locks: those schedules; never waits. One that is locked is found the next time.
with outdated as materialized (
    select s.ctid as tid
    from (select name, policy::jsonb ->> 'calendars' collate "C" as in_force from pgsched._jobs
          where name = any (array(select job from pgsched._manifests where manifest = $manifest::text))) j,
    -- Two ranges, because "<>" cannot use the index. Their order rules out a scan of the table.
    lateral (
        select * from (
            select ctid from pgsched._schedules
            where job = j.name and calendars < j.in_force
                and (wake_at is null or wake_at > coalesce($now::timestamptz, statement_timestamp()))
            order by calendars limit $most::integer for update skip locked) lower
        union all
        select * from (
            select ctid from pgsched._schedules
            where job = j.name and calendars > j.in_force
                and (wake_at is null or wake_at > coalesce($now::timestamptz, statement_timestamp()))
            order by calendars limit $most::integer for update skip locked) higher) s
), woken as (
    update pgsched._schedules set wake_at = coalesce($now::timestamptz, statement_timestamp())
    where ctid = any (array(select tid from outdated))
)
select count(*) as woken, coalesce($now::timestamptz, statement_timestamp()) as now from outdated
