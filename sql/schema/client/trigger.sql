create or replace function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null, period text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint := pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);
begin
    if period is not null then
        update pgsched._requests r set period = pgsched._read_period(job, period), needs_version = 2
        where r.id = request;
    end if;
    return request;
end $$;
