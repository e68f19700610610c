-- For each job, the ids of a tenant's runs at the newest instants. Locks: nothing.
-- No index of the history starts with the tenant, so this walks back through runs_by_instant. A step
-- passes 200 rows and then the rest of the instant that it has reached, however large that is.
-- After p_steps it gives up, and searched_from says how far it came. The lanes of the tenant's stored
-- schedules have an index of their own, and are found however old they are.
create or replace function pgsched._recent_runs_of_tenant(p_tenant text, p_most integer, p_steps integer)
returns table (job text, searched_from timestamptz, ids bigint[]) language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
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
                         and tenant_id = p_tenant)
            || array(select id from pgsched.runs
                     where job = w.job and scheduled_at = next.instant and tenant_id = p_tenant)
        from walk w, lateral (
            select coalesce((
                select scheduled_at from pgsched.runs where job = w.job and scheduled_at < w.reached
                order by scheduled_at desc offset 199 limit 1), '-infinity') as instant offset 0) next
        where w.reached > '-infinity' and w.steps < p_steps and cardinality(w.ids) < p_most
    ), ended as (
        select distinct on (job) * from walk order by job, steps desc
    )
    select job, case when reached > '-infinity' and cardinality(ids) < p_most then reached end as searched_from,
        array(
            select r.id from (
                select unnest(ids) as id
                union
                select keyed.id from pgsched._schedules s, lateral (
                    select id from pgsched.runs
                    where job = ended.job and schedule_key = s.key and tenant_id = s.tenant_id
                    order by scheduled_at desc limit p_most) keyed
                where s.job = pgsched._first_name(ended.job) and s.tenant_id = p_tenant) found,
            lateral (select id, scheduled_at from pgsched.runs where id = found.id limit 1) r
            order by r.scheduled_at desc, r.id desc limit p_most) as ids
    from ended
$$;
