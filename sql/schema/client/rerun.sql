create or replace function pgsched.rerun(
    job text, since timestamptz, until timestamptz default null, tenant_id text default null
) returns bigint language sql
return pgsched._request('rerun', job, null, tenant_id, null, since, coalesce(until, clock_timestamp()));
