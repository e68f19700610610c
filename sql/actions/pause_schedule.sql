-- Pauses the stored schedule that has a key and no tenant, and none of the tenants' with that key.
-- Locks: that schedule.
select paused, pgsched._audit('pause', job, $key::text, null, $by::text, $reason::text,
    jsonb_build_object('count', paused, 'no_tenant', true))::text
from (
    select job, pgsched._note_pause(job, $key::text, '', 'paused',
        pgsched._pause_lanes(job, $key::text, null, pgsched._pause_filter(job, $key::text, ''), null, true), null) as paused
    from pgsched._first_name($job::text) job offset 0) done
