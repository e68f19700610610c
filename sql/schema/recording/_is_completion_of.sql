-- Whether a row of the history, found by a running occurrence's id and attempt, was written by that
-- attempt's complete(). If not, it belongs to an older occurrence that had the same id.
create or replace function pgsched._is_completion_of(run pgsched.runs, o pgsched._occurrences)
returns boolean language sql immutable
return run.in_transaction
    and (run.worker, run.job, coalesce(run.schedule_key, ''), coalesce(run.tenant_id, ''), run.scheduled_at)
        is not distinct from (o.worker, o.job, o.key, o.tenant, o.scheduled_at);
