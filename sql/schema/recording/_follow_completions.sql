-- Does for successes that users' transactions have committed what the history's triggers do for all
-- other rows. It is called as their occurrences are deleted, so that a batch shares the cost, and a
-- user's transaction touches nothing but its own run and period.
-- Locks: rows of those lanes; never waits. Call it with sequential scans off.
create or replace function pgsched._follow_completions(run_ids bigint[]) returns void language plpgsql as $$
declare
    any_problem boolean;
    any_remembered boolean;
    any_renamed boolean;
begin
    with completed as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, schedule_key, tenant_id, scheduled_at, finished_at, origin, result
            from pgsched.runs where id = given.id offset 0) r
    ), by_job as materialized (
        select job, max(finished_at) as last_at, pgsched._is_followed(job) as is_followed,
            (select remembers_since is not null from pgsched._jobs where name = job) as remembers
        from completed group by job
    ), marked as (
        insert into pgsched._marks select job, last_at, 'succeeded', last_at, last_at from by_job
    ), remembered as (
        insert into pgsched._remembered (job, key, tenant, run_id, scheduled_at, result)
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), id, scheduled_at, result
        from completed where job = any (array(select job from by_job where remembers))
    ), noted as (
        insert into pgsched._upstream_endings
        select job, scheduled_at, array_agg(coalesce(tenant_id, '')), origin <> 'manual'
        from completed where schedule_key is null and job = any (array(select job from by_job where is_followed))
        group by 1, 2, 4
    )
    select bool_or(remembers), bool_or(coalesce(
        (select true from pgsched._failing f where f.job = j.job limit 1),
        (select true from pgsched._unrun_one_offs u where u.job = j.job limit 1))),
        bool_or((select true from pgsched._names where name = j.job))
    into any_remembered, any_problem, any_renamed from by_job j;

    if any_problem then
        perform pgsched._clear_problems(run_ids);
    end if;
    if any_remembered then
        perform pgsched._keep_newest_success(run_ids);
    end if;
    if any_renamed then
        perform pgsched._name_runs(run_ids);
    end if;
end $$;
