-- Deletes up to $most runs that are past their job's retention. Locks: those rows; never waits.
-- Keeps true: a success stays for as long as its occurrence, since recovery looks for it.
with deleted as (
    delete from pgsched.runs where ctid = any (array(
        select old.ctid
        from (select name, coalesce($now::timestamptz, (select pgsched._retention_time())) - make_interval(
                  secs => (definition #>> '{policy,retention}')::float8) as cutoff
              from pgsched._jobs offset 0) j,
        lateral (
            select ctid from pgsched.runs r
            where job = j.name and scheduled_at < j.cutoff and finished_at < j.cutoff
                and not (in_transaction and exists (
                    select from pgsched._occurrences where id = r.occurrence_id))
            order by scheduled_at limit $most::integer for update skip locked) old
        limit $most::integer))
    returning 1
)
select count(*) as deleted from deleted
