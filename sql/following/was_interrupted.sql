-- Whether a job may have passed over a zone's instant: it was missed, or the job has been paused,
-- disabled or redefined at it or since. Otherwise the zone had no tenant then. Locks: nothing.
select exists (select from pgsched._changes
               where job = $upstream::text and at >= $instant::timestamptz and tenant_id is null and coalesce(key, '') = '')
    or not exists (select from pgsched._schedules s, pgsched._jobs j
                   where s.job = $upstream::text and s.tenant_id is null and s.key is null and not s.paused
                       and j.name = $upstream::text and j.enabled)
    or exists (select from pgsched.runs
               where job = any (pgsched._all_names($upstream::text))
                   and outcome <> 'succeeded' and scheduled_at >= $instant::timestamptz
                   and missed_from <= $instant::timestamptz and tenant_id is null and schedule_key is null
                   and time_zone = $zone::text) as found
