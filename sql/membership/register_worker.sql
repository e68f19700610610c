-- Records a worker and what it declares. Run under lock_definitions.
-- Keeps true: a definition's first_seen_at never changes.
with declared as (
    select * from unnest($jobs::text[], $digests::text[], $definitions::text[]) d (job, digest, definition)
), definitions as (
    insert into pgsched._definitions
    select job, digest, definition::jsonb, statement_timestamp() from declared on conflict do nothing
), manifest as (
    insert into pgsched._manifests (manifest, job, digest, code_version)
    select $manifest::text, job, digest, $code_version::integer from declared on conflict do nothing
)
insert into pgsched._workers (id, host, pid, version, manifest, lease, concurrency)
select $worker::text, $host::text, $pid::integer, $version::text, $manifest::text,
    make_interval(secs => $lease::float8), $concurrency::integer
-- A worker that has been declared dead must not come back under the same id.
where $joining::boolean or exists (select from pgsched._workers where id = $worker::text)
on conflict (id) do update set manifest = excluded.manifest
