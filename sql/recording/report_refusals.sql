-- Replaces what a worker has said of the endings that the database refuses. Also deletes what workers
-- that have gone had said. Locks: those rows.
with given as (
    select pgsched._first_name(job) as job, runs, error
    from unnest($jobs::text[], $runs::integer[], $errors::text[]) g (job, runs, error)
), outdated as (
    delete from pgsched._refused_endings r
    where (worker = $worker::text and job not in (select job from given))
        or (worker <> $worker::text and not exists (select from pgsched._workers where id = r.worker))
)
insert into pgsched._refused_endings select $worker::text, job, runs, error from given
on conflict (worker, job) do update set runs = excluded.runs, error = excluded.error
