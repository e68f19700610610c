-- The failed run of each of a job's failing lanes, for the tenants or keys that hold a text.
-- A worker of an earlier release may have deleted the run. Locks: nothing.
select f.run_id as id, f.tenant_id, f.schedule_key, f.scheduled_at, r.error_code, false as will_retry,
    case when r.id is null then 'The run is past its retention.' else pgsched._excerpt(r.error, 500) end as error
from (
    select * from pgsched.failing
    where job = $job::text and ($text::text = ''
        or strpos(lower(concat(tenant_id, ' ', schedule_key) collate "default"), lower($text::text)) > 0)
    limit $most::integer) f
left join lateral (select * from pgsched.runs where id = f.run_id limit 1) r on true
