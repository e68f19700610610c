-- Records a local run that this worker did not start. Locks: nothing more.
-- A skipped one names the head of its lane. Only the worker knows the head of a lane that it keeps
-- for itself, and gives it as $blocked_by.
insert into pgsched.runs (
    job, tenant_id, scheduled_at, origin, time_zone, worker, outcome, error_code, error,
    missed_from, missed_count, blocked_by, args)
values (
    $job::text, $tenant::text, $scheduled_at::timestamptz, $origin::text, $time_zone::text,
    $worker::text, $outcome::text, $error_code::text, $error::text,
    case when $outcome::text = 'missed' then $scheduled_at::timestamptz end,
    case when $outcome::text = 'missed' then 1 end,
    case when $outcome::text = 'skipped-overlap' then coalesce($blocked_by::bigint, (
        select id from pgsched._occurrences
        where job = $job::text and key = '' and tenant = coalesce($tenant::text, '')
            and state <> 'waiting' and exclusive)) end,
    case when $outcome::text = 'failed' then $args::text::jsonb end)
returning *
