-- One bounded step of the repair after the clock was set back. Gives 'more', 'wait' or 'done'.
-- A pass goes through the schedules in pages, and is repeated if it had to leave a locked one.
-- Locks: the correction, and the rows it changes; never waits.
create or replace function pgsched._repair_clock(p_most integer) returns text language plpgsql as $$
declare
    correction pgsched._clock_correction;
    jump interval;
    page record;
    left_over boolean;
begin
    select * into correction from pgsched._clock_correction where not repaired for update skip locked;
    if not found then
        return 'wait';
    end if;
    jump := make_interval(secs => extract(epoch from correction.from_time - correction.to_time));
    if correction.after_id = 0 then
        -- Pauses and lanes must be right before their schedules resume. An occurrence that is near
        -- stays until the pass is over, as its instant may come before its schedule is reached.
        perform pgsched._move_times_back(jump, p_most);
        if pgsched._release_occurrences(interval '1 hour', p_most) = p_most then
            return 'more';
        end if;
    end if;

    select * into page from pgsched._rewind_schedules(correction.after_id, p_most, correction.resume_from, jump);
    if page.last_id is not null then
        update pgsched._clock_correction set after_id = page.last_id, passed_over = passed_over or page.passed_over;
        return 'more';
    elsif pgsched._release_occurrences(pgsched._clock_tolerance(), p_most) = p_most then
        return 'more';
    end if;
    left_over := pgsched._move_times_back(jump, p_most);
    update pgsched._clock_correction set after_id = 0, passed_over = false,
        repaired = not (passed_over or page.passed_over or left_over)
    returning * into correction;
    perform pg_notify('pgsched', 'work');
    return case when correction.repaired then 'done' else 'wait' end;
end $$;
