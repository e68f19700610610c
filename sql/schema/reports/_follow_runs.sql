-- Keeps true: what job_status reads follows the history, whichever statement wrote it. A batch of
-- successes of jobs that have no problem only appends to _marks.
-- Locks: rows of the lanes written. The rows of complete(on=) are left to _follow_completions.
create or replace function pgsched._follow_runs() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    all_succeeded boolean;
    any_problem boolean;
    remembering text[];
    renamed text[];
    ids bigint[];
begin
    with by_job as (
        select job, max(finished_at) as last_at,
            (array_agg(outcome order by id desc))[1] as last_outcome,
            max(finished_at) filter (where outcome = 'succeeded') as success_at,
            max(finished_at) filter (where outcome in ('succeeded', 'skipped', 'skipped-done')) as satisfied_at,
            bool_and(outcome = 'succeeded') as succeeded
        from written group by job
    ), marked as (
        insert into pgsched._marks
        select job, last_at, last_outcome, success_at, satisfied_at from by_job
    )
    select bool_and(succeeded), bool_or(coalesce(
        (select true from pgsched._failing f where f.job = j.job limit 1),
        (select true from pgsched._unrun_one_offs u where u.job = j.job limit 1))),
        array_agg(job) filter (where (select remembers_since is not null from pgsched._jobs where name = j.job)),
        array_agg(job) filter (where (select true from pgsched._names where name = j.job))
    into all_succeeded, any_problem, remembering, renamed from by_job j;

    if remembering is not null then
        insert into pgsched._remembered (job, key, tenant, run_id, scheduled_at, result)
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), id, scheduled_at, result
        from written where outcome = 'succeeded' and job = any (remembering);
        ids := array(select id from written where outcome = 'succeeded' and job = any (remembering));
        perform pgsched._keep_newest_success(ids) where cardinality(ids) > 0;
    end if;

    if not all_succeeded then
        -- A failure is final when it will not be tried again, or when its next attempt is called off.
        ids := array(
            select id from written w where case
                when outcome = 'failed' then not will_retry
                when outcome in ('cancelled', 'missed') then (
                    select true from pgsched.runs
                    where occurrence_id = w.occurrence_id and will_retry and outcome = 'failed' limit 1)
                end);
        perform pgsched._set_failing(ids) where cardinality(ids) > 0;
        ids := array(
            select id from written
            where outcome in ('missed', 'skipped-overlap', 'skipped-done') and origin in ('schedule', 'catch-up'));
        perform pgsched._note_unrun(ids) where cardinality(ids) > 0;
    end if;
    if any_problem then
        ids := array(
            select id from written
            where outcome in ('succeeded', 'skipped', 'skipped-done', 'failed') and not will_retry);
        perform pgsched._clear_problems(ids) where cardinality(ids) > 0;
    end if;
    if renamed is not null then
        perform pgsched._name_runs(array(select id from written where job = any (renamed)));
    end if;
    return null;
end $$;
