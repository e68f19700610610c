-- Replaces the definition of a job that is known, or forgotten, and that no worker has defined.
-- Locks: that job's row, if it changes.
update pgsched._jobs set definition = $definition::text::jsonb, forgotten = false
where name = pgsched._first_name($job::text)
    and digest = '' and (forgotten or definition <> $definition::text::jsonb)
