-- The lanes of some pages, with the columns of an entry, oldest instant first.
select job, key, unnest(tenants) collate "C" as tenant, null::text as spelling, by_zone, scheduled_at, origin,
    time_zone, args, request_id, problem, exclusive, when_busy, jitter, expires_at, period, for_other_period,
    null::jsonb as upstream
from (select * from pgsched._pages where id = any ($page_ids::bigint[]) order by scheduled_at, id offset 0) pages
