-- The tenants whose id holds a text, of one job or of all: the exact id, then those that begin with it.
-- Only a worker can read a directory of the user's, so tenants are also taken from what is failing,
-- from the stored schedules, and from the newest $runs runs of per-tenant jobs. Locks: nothing.
with jobs as materialized (
    select name, per_tenant from pgsched._jobs where $job::text is null or name = (select pgsched._first_name($job::text))
), known (id) as (
    select id collate "C" from pgsched.tenants
    union all
    select tenant_id from pgsched.failing where first_name = any (array(select name from jobs))
    union all
    select tenant_id from pgsched.schedules where first_name = any (array(select name from jobs)) and tenant_id is not null
    union all (
        select tenant_id from jobs, unnest(pgsched._all_names(jobs.name)) named (name), lateral (
            select tenant_id from pgsched.runs where job = named.name
            order by scheduled_at desc limit $runs::integer / 2) newest
        where per_tenant limit $runs::integer))
select id from known, lateral (select strpos(lower(id collate "default"), lower($text::text)) as place) found
where place > 0 group by id, place
order by id <> $text::text, place, length(id), lower(id), id limit $most::integer
