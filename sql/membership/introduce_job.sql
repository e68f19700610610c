-- Makes a job known that is run by hand before any worker has declared it, so that job_status and
-- retention cover its history. Locks: the row it writes. The first worker's definition replaces it.
insert into pgsched._jobs (name, digest, definition)
select $job::text, '', $definition::text::jsonb
where not exists (select from pgsched._jobs where name = $job::text)
on conflict do nothing
