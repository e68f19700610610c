-- Deletes up to $most runs that are past their job's retention. Locks: those rows; never waits.
-- Keeps true: a success stays for as long as its occurrence, since recovery looks for it. A run
-- that is failing, or a one-off that is reported, stays so that it can be repaired. So do the runs
-- that a follower has yet to read.
with deleted as (
    delete from pgsched.runs where ctid = any (array(
        select old.ctid
        from (select name, coalesce($now::timestamptz, (select pgsched._retention_time())) - make_interval(
                  secs => (definition #>> '{policy,retention}')::float8) as cutoff
              from pgsched._jobs offset 0) j,
        lateral (
            select least(cutoff, case when cutoff is not null and exists (select from pgsched._jobs where upstream = j.name)
                                      then pgsched._needed_by_followers(j.name, cutoff) end) as at offset 0) kept_from,
        lateral (select j.name union select name from pgsched._names where job = j.name) ran_as,
        lateral (
            select ctid from pgsched.runs r
            where job = ran_as.name and scheduled_at < kept_from.at and finished_at < j.cutoff
                and not (in_transaction and exists (
                    select from pgsched._occurrences where id = r.occurrence_id))
                and (outcome = 'succeeded' or coalesce(
                    (select f.run_id from pgsched._failing f
                     where (f.job, f.key, f.tenant, f.run_id)
                         = (j.name, coalesce(r.schedule_key, ''), coalesce(r.tenant_id, ''), r.id)),
                    (select u.run_id from pgsched._unrun_one_offs u
                     where (u.job, u.key, u.tenant, u.run_id)
                         = (j.name, coalesce(r.schedule_key, ''), coalesce(r.tenant_id, ''), r.id))) is null)
            order by scheduled_at limit $most::integer for update skip locked) old
        limit $most::integer))
    returning 1
)
select count(*) as deleted from deleted
