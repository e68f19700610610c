create or replace function pgsched.rerun(
    job text, since timestamptz, until timestamptz default null, tenant_id text default null,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    until := coalesce(until, clock_timestamp());
    request := pgsched._request('rerun', job, null, tenant_id, null, since, until);
    perform pgsched._audit('rerun', job, null, tenant_id, "by", reason,
        jsonb_build_object('since', since, 'until', until), request);
    if (select definition #>> '{policy,once_per}' from pgsched._jobs where name = job) is null then
        return request;
    end if;
    -- A worker of schema 1 would run these again for the period of their instant, which is not theirs.
    if exists (
        select from pgsched.runs r
        where r.job = any (pgsched._all_names(job)) and r.outcome = 'failed' and r.scheduled_at >= since and r.scheduled_at < until
            and r.for_other_period and (tenant_id is null or r.tenant_id = tenant_id))
        or exists (select from pgsched._occurrences o where o.job = job and o.needs_version > 1 and o.for_other_period)
    then
        update pgsched._requests r set needs_version = 2 where r.id = request;
    end if;
    return request;
end $$;
