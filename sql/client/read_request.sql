-- How far a request has come, from one snapshot. Locks: nothing.
select r.id, r.kind, pgsched._current_name(r.job) as job, r.created_at,
    case when not stop.going_on then r.planned end as planned, r.error,
    o.unfinished + u.unplanned + w.following as unfinished, h.succeeded, h.failed,
    case when o.running then 'running'
         when o.pending or u.unplanned > 0 or r.done_at is null or stop.going_on then 'pending'
         when o.unfinished + w.following > 0 then 'waiting' else 'finished' end as state,
    (select progress from pgsched.occurrences where request_id = r.id and attempt > 0 limit 1) as progress
from pgsched._requests r,
lateral (
    select count(*) as unfinished, bool_or(state = 'running') as running, bool_or(state = 'pending') as pending
    from pgsched._occurrences where request_id = r.id) o,
lateral (select count(*) as unplanned from pgsched._unplanned where request_id = r.id) u,
lateral (select count(*) as following from pgsched._waits where request_id = r.id) w,
lateral (
    -- Lanes that were still being planned are cancelled page by page, and counted then.
    select r.kind in ('cancel', 'unschedule') and exists (
        select from pgsched._pages
        where job = r.job and created_at <= r.done_at and (r.key is null or key = r.key)) as going_on) stop,
lateral (
    select count(*) filter (where outcome = 'succeeded') as succeeded,
        count(*) filter (where outcome = 'failed' and not will_retry) as failed
    from pgsched.runs where request_id = r.id) h
where r.id = $id::bigint
