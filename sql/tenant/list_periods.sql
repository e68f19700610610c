-- A tenant's newest once_per periods of each job, those that are open again included. Locks: nothing.
select j.current_name as job, nullif(p.key, '') as schedule_key, p.period, p.done_at, p.is_open, p.times_reopened
from pgsched._jobs j, lateral (
    select * from pgsched._periods where job = j.name and tenant = $tenant_id::text
    order by period desc, key desc limit $most::integer) p
order by j.current_name, p.period desc, p.key
