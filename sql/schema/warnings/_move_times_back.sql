-- Moves the times that were stamped under the wrong clock back by the jump, which keeps their
-- order. Gives whether any is left. Locks: the rows it changes; never waits.
-- A new column that holds a past time, and that a decision rests on, belongs in this list.
create or replace function pgsched._move_times_back(p_jump interval, p_most integer) returns boolean
language plpgsql as $$
declare
    stamp record;
    future text;
    any_left boolean;
    left_over boolean := false;
begin
    for stamp in
        select * from (values
            ('_workers', array['seen_at', 'unbroken_since', 'started_at'], 'true'),
            ('_definitions', array['first_seen_at'], 'true'),
            ('_jobs', array['toggled_at', 'disabled_from', 'disabled_until'], 'true'),
            ('_paused_tenants', array['paused_at', 'resumed_at'], 'true'),
            ('_pauses', array['paused_at'], 'true'),
            ('_rate_starts', array['at'], 'true'),
            ('_changes', array['at'], 'true'),
            ('_marks', array['last_at', 'success_at', 'satisfied_at'], 'true'),
            ('_requests', array['created_at', 'guarded_retry_at'],
             'done_at is null and kind in (''trigger'', ''backfill'', ''rerun'')'),
            -- 'infinity' is no time: it keeps a request from being taken again.
            ('_requests', array['retry_at'],
             'done_at is null and kind in (''trigger'', ''backfill'', ''rerun'') and isfinite(retry_at)')
        ) tables (table_name, column_names, condition), unnest(column_names) column_name
    loop
        future := format('select ctid from pgsched.%I where %s and %I > clock_timestamp() + pgsched._clock_tolerance()',
            stamp.table_name, stamp.condition, stamp.column_name);
        execute format(
            'update pgsched.%1$I set %2$I = least(%2$I - $1, clock_timestamp()) '
            'where ctid = any (array(%3$s limit $2 for update skip locked))',
            stamp.table_name, stamp.column_name, future) using p_jump, p_most;
        execute format('select exists (%s)', future) into any_left;
        left_over := left_over or any_left;
    end loop;

    -- Instants of the future have not been missed after all, and a report lasts for a true day.
    delete from pgsched._expired_instants where ctid = any (array(
        select ctid from pgsched._expired_instants where scheduled_at > clock_timestamp() for update skip locked));
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select ctid from pgsched._unrun_one_offs where scheduled_at > clock_timestamp()
        limit p_most for update skip locked));
    update pgsched._unrun_one_offs set reported_until = reported_until - p_jump where ctid = any (array(
        select ctid from pgsched._unrun_one_offs where reported_until > clock_timestamp() + interval '1 day'
        limit p_most for update skip locked));
    return left_over or exists (select from pgsched._unrun_one_offs where scheduled_at > clock_timestamp());
end $$;
