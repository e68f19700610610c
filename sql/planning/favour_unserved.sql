-- Puts the new occurrences of lanes that were not served last time ahead of the job's others: a
-- millisecond before their instant for each time in a row, and with no jitter.
-- Locks: nothing that another worker's statement holds for long.
with favoured as materialized (
    select distinct on (u.ctid) u.ctid as noted, u.times, o.tid
    from ({{lanes}} offset 0) l,
    lateral (select ctid, times from pgsched._unserved
             where job = l.job and key = l.key and tenant = l.tenant for update skip locked) u,
    lateral pgsched._lane_occurrences(l.job, l.key, l.tenant, l.scheduled_at) o
    where l.expires_at is not null and l.request_id is null
), forgotten as (
    delete from pgsched._unserved where ctid = any (array(select noted from favoured))
)
update pgsched._occurrences o
set times_unserved = f.times, run_at = o.scheduled_at - f.times * interval '1 ms'
from favoured f where o.ctid = f.tid
