-- Records that a one-off fell due while it was paused, and gives the row's id.
create or replace function pgsched._miss_one_off(p_schedule bigint) returns bigint language sql as $$
    insert into pgsched.runs (
        job, schedule_key, tenant_id, time_zone, scheduled_at, missed_from, missed_count, origin, outcome, error)
    select job, key, tenant_id, coalesce(nullif(timing ->> 'time_zone', 'tenant'), 'UTC'), paused_due_at,
        paused_due_at, 1, 'schedule', 'missed', 'It fell due while it was paused.'
    from pgsched._schedules where id = p_schedule
    returning id
$$;
