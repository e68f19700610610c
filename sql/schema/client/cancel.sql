create or replace function pgsched.cancel(job text, key text default null, tenant_id text default null)
returns bigint language sql return pgsched._request('cancel', job, key, tenant_id);
