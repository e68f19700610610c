create or replace view pgsched.failing as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, run_id
from pgsched._failing;

comment on view pgsched.failing is 'Lanes whose last run failed.';
comment on column pgsched.failing.job is 'The job''s name.';
comment on column pgsched.failing.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.failing.tenant_id is 'The tenant, if any.';
comment on column pgsched.failing.run_id is 'That run, in runs, until retention deletes it.';
