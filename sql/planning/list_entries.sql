-- Entries from Python, oldest instant first. From here on, '' stands for no key or no tenant.
select job collate "C", coalesce(key, '') collate "C" as key, coalesce(tenant, '') collate "C" as tenant,
    spelling collate "C", by_zone, scheduled_at, origin, time_zone, args::jsonb, request_id, problem, exclusive,
    when_busy, jitter, expires_at, period collate "C", for_other_period, upstream::jsonb
from unnest(
    $entry_job::text[], $entry_key::text[], $entry_tenant::text[], $entry_spelling::text[],
    $entry_by_zone::boolean[], $entry_scheduled_at::timestamptz[], $entry_origin::text[],
    $entry_time_zone::text[], $entry_args::text[], $entry_request_id::bigint[], $entry_problem::text[],
    $entry_exclusive::boolean[], $entry_when_busy::text[], $entry_jitter::float8[],
    $entry_expires_at::timestamptz[], $entry_period::text[], $entry_for_other_period::boolean[],
    $entry_upstream::text[]
) with ordinality entry (job, key, tenant, spelling, by_zone, scheduled_at, origin, time_zone, args,
    request_id, problem, exclusive, when_busy, jitter, expires_at, period, for_other_period, upstream, place)
order by scheduled_at, place
