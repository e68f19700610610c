-- When a one-off fires, or nulls for any other timing. A wall time in tenants' zones fires somewhere
-- between its instant in the first zone of the world and its instant in the last.
create or replace function pgsched._one_off_range(timing jsonb, out earliest timestamptz, out latest timestamptz)
language sql stable as $$
    select coalesce(at, wall - interval '14 h'), coalesce(at, wall + interval '12 h')
    from (select (timing ->> 'at')::timestamptz, (timing ->> 'wall_at')::timestamp at time zone 'UTC') given (at, wall)
$$;
