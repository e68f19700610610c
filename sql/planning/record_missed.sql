-- One row for each gap. Locks: nothing more.
insert into pgsched.runs (
    job, schedule_key, tenant_id, time_zone, missed_from, scheduled_at, missed_count, error, origin, outcome)
select *, 'schedule', 'missed' from unnest(
    $job::text[], $key::text[], $tenant_id::text[], $time_zone::text[], $first::timestamptz[],
    $last::timestamptz[], $instants::bigint[], $reason::text[])
returning id
