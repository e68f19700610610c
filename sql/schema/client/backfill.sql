create or replace function pgsched.backfill(
    job text, start timestamptz, "end" timestamptz, key text default null,
    tenant_id text default null, force boolean default false, "by" text default null, reason text default null
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    request := pgsched._request('backfill', job, key, tenant_id, null, start, "end", force);
    perform pgsched._audit('backfill', job, key, tenant_id, "by", reason,
        jsonb_build_object('start', start, 'end', "end", 'force', nullif(force, false)), request);
    -- A worker of schema 1 would pass over the schedules that it cannot read, and report success.
    update pgsched._requests r set needs_version = 2
    where r.id = request and exists (
        select from pgsched._schedules s
        where s.job = job and s.needs_version > 1 and (key is null or coalesce(s.key, '') = key)
            and (tenant_id is null or s.tenant_id = tenant_id or s.tenant_id is null));
    return request;
end $$;
