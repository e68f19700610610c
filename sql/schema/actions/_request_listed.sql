-- Asks for a re-run of exactly some runs, or a cancellation of exactly some work, and records that.
-- The key and the tenant, if known, are those that all of it has. Gives the request's id.
create or replace function pgsched._request_listed(
    p_kind text, p_job text, p_key text, p_tenant text, p_ids bigint[], p_by text, p_reason text
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan set jit = off as $$
declare
    first_at timestamptz;
    end_at timestamptz;
    request bigint;
begin
    if p_kind = 'rerun' then
        select min(scheduled_at), max(scheduled_at) + interval '1 microsecond',
            case when count(schedule_key) = count(*) and min(schedule_key) = max(schedule_key) then min(schedule_key) end,
            case when count(tenant_id) = count(*) and min(tenant_id) = max(tenant_id) then min(tenant_id) end
        into first_at, end_at, p_key, p_tenant
        from pgsched.runs where id = any (p_ids);
        if first_at is null then
            raise exception 'Those runs are past their retention, so nothing was run again.' using errcode = 'PS003';
        end if;
    end if;
    request := pgsched._request(p_kind, p_job, p_key, p_tenant, null, first_at, end_at);
    if p_kind = 'rerun' then
        -- A worker of schema 1 would run every failure of the period.
        update pgsched._requests set run_ids = p_ids, needs_version = 2 where id = request;
    else
        update pgsched._requests set work_ids = p_ids where id = request;
    end if;
    perform pgsched._audit(p_kind, p_job, p_key, p_tenant, p_by, p_reason,
        jsonb_build_object('count', case when p_kind = 'rerun' then cardinality(p_ids) end, 'since', first_at, 'until', end_at), request);
    return request;
end $$;
