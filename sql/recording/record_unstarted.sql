-- Records a run that this worker could not start: its tenant is invalid, or else its lane is busy.
-- Locks: nothing more.
insert into pgsched.runs (
    job, tenant_id, scheduled_at, origin, time_zone, worker, error, outcome, error_code, blocked_by)
values (
    $job::text, $tenant::text, $scheduled_at::timestamptz, $origin::text, $time_zone::text,
    $worker::text, $problem::text,
    case when $problem::text is null then 'skipped-overlap' else 'failed' end,
    case when $problem::text is not null then 'INVALID_TENANT' end,
    (select id from pgsched._occurrences
     where job = $job::text and key = '' and tenant = coalesce($tenant::text, '') and state <> 'waiting' and exclusive))
returning *
