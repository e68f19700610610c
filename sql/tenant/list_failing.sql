-- A tenant's failing lanes, the newest failure first. Locks: nothing.
select f.job, f.schedule_key, f.scheduled_at, f.run_id, r.error_code, r.error
from pgsched.failing f
left join lateral (select error_code, error from pgsched.runs where id = f.run_id limit 1) r on true
where f.tenant_id = $tenant_id::text
order by f.scheduled_at desc, f.job, f.schedule_key limit $most::integer
