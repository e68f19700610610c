-- Each job's definition in force, and those that a worker held before it. Locks: nothing.
select name as job, current_name, definition::text,
    coalesce((select paused from pgsched._schedules
              where job = j.name and tenant_id is null and key is null), false) as paused,
    (select count(*) from pgsched._schedules where job = j.name and key is not null
     and removed is null) as stored,
    array(select digest from pgsched._definitions d
          where d.job = j.name and first_seen_at < (
              select first_seen_at from pgsched._definitions where job = j.name and digest = j.digest)
    ) as older,
    statement_timestamp() as now
from pgsched._jobs j where not forgotten
