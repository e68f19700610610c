create or replace view pgsched.paused_tenants as
select named.current_name as job, nullif(key, '') as schedule_key, tenant as tenant_id, paused_at, resumed_at, reason,
    p.job as first_name
from pgsched._paused_tenants p left join pgsched._jobs named on named.name = p.job;

comment on view pgsched.paused_tenants is 'Tenants left out of a fan-out by pause.';
comment on column pgsched.paused_tenants.job is 'The job''s name.';
comment on column pgsched.paused_tenants.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.paused_tenants.tenant_id is 'The tenant.';
comment on column pgsched.paused_tenants.paused_at is 'When it was paused.';
comment on column pgsched.paused_tenants.resumed_at is 'When it was resumed. Null while it is paused.';
comment on column pgsched.paused_tenants.reason is 'Why it was paused, if pause_after_failures did it.';
comment on column pgsched.paused_tenants.first_name is 'The job''s first name, which no rename changes.';
