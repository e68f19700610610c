-- Deletes the waits of skipped followers that no repair can release any more, and old rounds. Such a
-- wait goes with its skipped-upstream row. One for every tenant also needs the upstream's history.
-- Run under lock_housekeeping, before runs are deleted. Locks: the rows it deletes; never waits.
with cutoffs as materialized (
    select name, coalesce($now::timestamptz, (select pgsched._retention_time())) - make_interval(
        secs => (definition #>> '{policy,retention}')::float8) as cutoff
    from pgsched._jobs
    where (select min(job) from pgsched._waits) is not null or (select min(job) from pgsched._rounds) is not null
), rounds as (
    delete from pgsched._rounds where ctid = any (array(
        select old.ctid from cutoffs, lateral (
            select ctid from pgsched._rounds
            where job = name and wall < (cutoff - interval '400 days') at time zone 'UTC' for update skip locked) old))
)
delete from pgsched._waits where ctid = any (array(
    select old.ctid from cutoffs, lateral (
        select ctid from pgsched._waits w
        where job = name and scheduled_at < cutoff and run_id is not null
            and (select true from pgsched.runs where id = w.run_id) is null
        limit 20000 for update skip locked) old
    union all
    select old.ctid from cutoffs, lateral (
        select ctid from pgsched._waits
        where upstream = name and upstream_tenant is null and run_id is not null and look_at is null
            and upstream_at < least(cutoff, pgsched._needed_by_followers(name, cutoff))
                + case when wall is null then '0' else pgsched._longest_round() end
        limit 20000 for update skip locked) old))
