-- Each live worker's slots, the jobs that hold them, and the jobs of its own that have work due.
-- Jobs have their current names. Locks: nothing.
with due as materialized (
    select name, current_name from pgsched._jobs j
    where ($job::text is null or name = $job::text) and enabled and (
        select true from pgsched._occurrences
        where job = j.name and state = 'pending' and run_at <= statement_timestamp() order by run_at limit 1)
        -- What is held, or waits for its rate, would not start in a free slot.
        and case when rate_name is not null or exists (select from pgsched._pauses where hold and job = j.name)
                 then (select ready > 0 from pgsched.backlog where first_name = j.name) else true end
), held as materialized (
    select worker, jsonb_object_agg(pgsched._current_name(job), runs) as runs_by_job from (
        select worker, job, count(*) as runs from pgsched._occurrences where state = 'running'
        group by worker, job) running
    group by worker
)
select w.concurrency, coalesce(held.runs_by_job, '{}')::text as runs_by_job, declared.jobs, declared.due
from pgsched._workers w
left join held on held.worker = w.id,
lateral (
    select count(*) as jobs,
        coalesce(array_agg(due.current_name) filter (where due.name is not null), '{}') as due
    from pgsched._manifests left join due on due.name = job where manifest = w.manifest) declared
where w.seen_at + w.lease > statement_timestamp() and exists (select from due)
