create or replace function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null, period text default null,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    request := pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);
    if period is not null then
        update pgsched._requests r set period = pgsched._read_period(job, period), needs_version = 2
        where r.id = request;
    end if;
    -- A program may trigger thousands of runs a minute, so only a trigger that says who or why is recorded.
    if "by" is not null or reason is not null then
        perform pgsched._audit('trigger', job, nullif(key, ''), tenant_id, "by", reason,
            jsonb_build_object('scheduled_at', scheduled_at, 'period', period), request);
    end if;
    return request;
end $$;
