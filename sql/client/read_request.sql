-- How far a request has come, from one snapshot. Locks: nothing.
select r.id, r.kind, r.job, r.created_at, r.planned, r.error, o.unfinished, h.succeeded, h.failed,
    case when r.done_at is null then 'pending' when o.unfinished = 0 then 'finished'
         when o.running then 'running' when o.pending then 'pending' else 'waiting' end as state,
    (select progress from pgsched.occurrences where request_id = r.id and attempt > 0 limit 1) as progress
from pgsched._requests r,
lateral (
    select count(*) as unfinished, bool_or(state = 'running') as running, bool_or(state = 'pending') as pending
    from pgsched._occurrences where request_id = r.id) o,
lateral (
    select count(*) filter (where outcome = 'succeeded') as succeeded,
        count(*) filter (where outcome = 'failed' and not will_retry) as failed
    from pgsched.runs where request_id = r.id) h
where r.id = $id::bigint
