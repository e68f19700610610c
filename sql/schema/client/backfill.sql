create or replace function pgsched.backfill(
    job text, start timestamptz, "end" timestamptz, key text default null,
    tenant_id text default null, force boolean default false
) returns bigint language sql
return pgsched._request('backfill', job, key, tenant_id, null, start, "end", force);
