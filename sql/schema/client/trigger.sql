create or replace function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null
) returns bigint language sql
return pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);
