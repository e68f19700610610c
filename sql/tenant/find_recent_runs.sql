-- For each job, the ids of a tenant's runs at the newest instants. Locks: nothing.
-- No index of the history starts with the tenant, so this walks back through runs_by_instant. A step
-- passes 200 rows and then the rest of the instant that it has reached, however large that is.
-- After $steps it gives up, and searched_from says how far it came. The lanes of the tenant's stored
-- schedules have an index of their own, and are found however old they are.
with recursive jobs (job) as (
    select min(job) from pgsched.runs
    union all
    select (select min(job) from pgsched.runs where job > jobs.job) from jobs where job is not null
), walk (job, reached, steps, ids) as (
    select job, 'infinity'::timestamptz, 0, '{}'::bigint[] from jobs where job is not null
    union all
    select w.job, next.instant, w.steps + 1, w.ids
        || array(select id from pgsched.runs
                 where job = w.job and scheduled_at > next.instant and scheduled_at < w.reached
                     and tenant_id = $tenant_id::text)
        || array(select id from pgsched.runs
                 where job = w.job and scheduled_at = next.instant and tenant_id = $tenant_id::text)
    from walk w, lateral (
        select coalesce((
            select scheduled_at from pgsched.runs where job = w.job and scheduled_at < w.reached
            order by scheduled_at desc offset 199 limit 1), '-infinity') as instant offset 0) next
    where w.reached > '-infinity' and w.steps < $steps::integer and cardinality(w.ids) < $most::integer
), ended as (
    select distinct on (job) * from walk order by job, steps desc
)
select job, case when reached > '-infinity' and cardinality(ids) < $most::integer then reached end as searched_from,
    array(
        select r.id from (
            select unnest(ids) as id
            union
            select keyed.id from pgsched._schedules s, lateral (
                select id from pgsched.runs
                where job = s.job and schedule_key = s.key and tenant_id = s.tenant_id
                order by scheduled_at desc limit $most::integer) keyed
            where s.job = ended.job and s.tenant_id = $tenant_id::text) found,
        lateral (select id, scheduled_at from pgsched.runs where id = found.id limit 1) r
        order by r.scheduled_at desc, r.id desc limit $most::integer) as ids
from ended
