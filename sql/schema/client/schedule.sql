create or replace function pgsched.schedule(
    job text, key text, tenant_id text default null, args jsonb default null,
    cron text default null, time_zone text default null,
    every interval default null, "offset" interval default null, at timestamptz default null,
    starts_at timestamptz default null, ends_at timestamptz default null,
    exclude date[] default null, dst_gap text default null,
    rrule text default null, calendar text default null, roll text default null,
    offset_business_days integer default null, measured_from text default null
) returns boolean language plpgsql set timezone = 'UTC' as $$
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, key, tenant_id, args);
    if coalesce(key, '') = '' then
        raise exception 'A stored schedule needs a key.' using errcode = 'PS004', column = 'key';
    elsif not pgsched._is_readable(concat_ws(' ', cron, time_zone, dst_gap, rrule, calendar, roll, measured_from)) then
        raise exception 'The schedule holds bytes that are not UTF-8. Send them as UTF-8.' using errcode = 'PS004';
    elsif at not between '1970-01-01Z' and '9000-01-01Z' then
        raise exception 'at must lie between the years 1970 and 9000.' using errcode = 'PS004', column = 'at';
    end if;
    return 0 < pgsched._put_schedules(job, jsonb_build_array(jsonb_build_object(
        'key', key, 'tenant_id', tenant_id, 'args', args, 'next_due_at', at,
        'timing', jsonb_strip_nulls(jsonb_build_object(
            'cron', cron, 'time_zone', nullif(time_zone, 'UTC'),
            'every', pgsched._seconds(every), 'offset', pgsched._seconds("offset"), 'at', at,
            'starts_at', starts_at, 'ends_at', ends_at, 'exclude', exclude,
            'dst_gap', nullif(dst_gap, 'skip'), 'rrule', rrule, 'calendar', calendar, 'roll', nullif(roll, 'skip'),
            'offset_business_days', nullif(offset_business_days, 0),
            'measured_from', nullif(measured_from, 'start'))))));
end $$;
