-- The first few failing lanes of each of the given jobs. Locks: nothing.
select f.* from unnest($jobs::text[]) given (job), lateral (
    select job, schedule_key, tenant_id from pgsched.failing where job = given.job limit $most::integer) f
order by job, schedule_key, tenant_id
