create or replace function pgsched.pause(job text, key text default null, tenant_id text default null)
returns bigint language sql return pgsched._set_paused(job, key, tenant_id, true);
