-- Notes when an occurrence of a schedule with measured_from="end" has ended. After complete(on=)
-- the handler may have gone on, so such a run ends now, and not at its finished_at.
-- Locks: the lane's row, which no planner touches while its occurrence exists; and the schedule,
-- without waiting.
-- Keeps true: nothing rests on the schedule's row. It only shows the next instant sooner: the
-- planner looks again within one interval anyway.
create or replace function pgsched._note_end() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    ended timestamptz := coalesce(
        (select finished_at from pgsched.runs
         where occurrence_id = old.id and attempt = old.attempt and not will_retry and not in_transaction),
        clock_timestamp());
    options jsonb;
    every interval;
begin
    update pgsched._from_end_lanes set ended_at = ended, overdue_at = null
    where schedule_id = old.measures_for and tenant = old.tenant and scheduled_at = old.scheduled_at;

    -- A schedule that already shows a next instant has another lane that ended earlier.
    select timing into options from pgsched._schedules
    where id = old.measures_for and next_due_at is null and not paused and error is null
        and timing ->> 'measured_from' = 'end' and timing - '{every,measured_from}'::text[] = '{}'
        and timing -> 'every' between '0' and '1e10'
    for update skip locked;
    if found then
        every := (options -> 'every')::float8 * interval '1 second';
        update pgsched._schedules set next_due_at = ended + every, following_at = ended + 2 * every
        where id = old.measures_for;
    else
        -- Only the planner reads starts_at and ends_at, so it is called to look now.
        update pgsched._schedules set wake_at = clock_timestamp() where id = (
            select id from pgsched._schedules
            where id = old.measures_for and next_due_at is null and error is null and wake_at > clock_timestamp()
            for update skip locked);
    end if;
    return null;
end $$;
