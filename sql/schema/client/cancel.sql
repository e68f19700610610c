-- Each job of a pattern gets a request of its own. This gives the last one's id.
create or replace function pgsched.cancel(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
declare
    each_job text;
    request bigint;
begin
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        request := pgsched._request('cancel', each_job, key, tenant_id);
        perform pgsched._audit('cancel', each_job, key, tenant_id, "by", reason,
            jsonb_build_object('pattern', nullif(job, each_job)), request);
    end loop;
    return request;
end $$;
