-- Of the given schedules, those that the planner is not about to visit anyway. Locks: nothing.
select id, timing::text, checkpoint, next_due_at, following_at, error is not null as in_error
from pgsched._schedules
where id = any ($ids::bigint[]) and not paused and timing is not null
    and (wake_at is null or wake_at > statement_timestamp())
