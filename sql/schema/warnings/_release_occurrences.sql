-- Frees up to p_most occurrences that would wait for a time of the wrong clock, and gives how many.
-- One whose instant is more than p_margin away and that has not started is deleted: its schedule
-- plans it again. Retries and what was asked for by hand become due now.
-- Locks: the rows it changes; never waits.
create or replace function pgsched._release_occurrences(p_margin interval, p_most integer) returns integer
language sql as $$
    with stuck as materialized (
        select ctid as tid, attempt = 0 and origin in ('schedule', 'catch-up') as planned_again
        from pgsched._occurrences o
        where run_at > statement_timestamp() + p_margin and (
            scheduled_at > statement_timestamp() + p_margin
            -- Otherwise, jitter is a good reason to wait, and so is a backoff under the right clock.
            or (attempt = 0 and origin not in ('schedule', 'catch-up'))
            or (attempt > 0 and not exists (
                select from pgsched.runs r
                where occurrence_id = o.id and r.attempt = o.attempt
                    and finished_at <= statement_timestamp() + pgsched._clock_tolerance())))
        limit p_most for no key update skip locked
    ), deleted as (
        delete from pgsched._occurrences where ctid = any (array(select tid from stuck where planned_again))
    ), released as (
        update pgsched._occurrences
        set run_at = statement_timestamp(), expires_at = expires_at - (run_at - statement_timestamp()),
            -- A trigger stands for the moment of asking, and must not use up a period of the future.
            scheduled_at = case when attempt = 0 and origin = 'manual'
                then least(scheduled_at, statement_timestamp()) else scheduled_at end,
            period = case when attempt = 0 and origin = 'manual' and for_other_period is null
                and scheduled_at > statement_timestamp() then null else period end
        where ctid = any (array(select tid from stuck where not planned_again))
    )
    select count(*) from stuck
$$;
