-- Slots from Python, oldest instant first.
select job collate "C", key collate "C", tenant collate "C", spelling collate "C", scheduled_at,
    origin, time_zone, args::jsonb, request_id, problem, exclusive, when_busy, jitter, expires_at
from unnest(
    $slot_job::text[], $slot_key::text[], $slot_tenant::text[], $slot_spelling::text[],
    $slot_scheduled_at::timestamptz[], $slot_origin::text[], $slot_time_zone::text[],
    $slot_args::text[], $slot_request_id::bigint[], $slot_problem::text[], $slot_exclusive::boolean[],
    $slot_when_busy::text[], $slot_jitter::float8[], $slot_expires_at::timestamptz[]
) with ordinality slot (job, key, tenant, spelling, scheduled_at, origin, time_zone, args,
    request_id, problem, exclusive, when_busy, jitter, expires_at, place)
order by scheduled_at, place
