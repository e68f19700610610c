create or replace view pgsched.waits as
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    origin, request_id, pgsched._current_name(w.upstream) as upstream_job,
    upstream_at as upstream_scheduled_at, nullif(upstream_tenant, '') as upstream_tenant_id,
    upstream_at is not null and upstream_tenant is null as for_every_tenant, expires_at, w.job as first_name
from pgsched._waits w left join pgsched._jobs named on named.name = w.job
where run_id is null;

comment on view pgsched.waits is 'Lanes of followers that are waiting for the job that they follow. They have no occurrence yet.';
comment on column pgsched.waits.job is 'The follower''s name.';
comment on column pgsched.waits.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.waits.tenant_id is 'The tenant, if any.';
comment on column pgsched.waits.scheduled_at is 'The follower''s instant.';
comment on column pgsched.waits.origin is 'As in runs.';
comment on column pgsched.waits.request_id is 'The backfill or re-run that asked for it.';
comment on column pgsched.waits.upstream_job is 'The job that it waits for.';
comment on column pgsched.waits.upstream_scheduled_at is 'The instant of that job; of a round, the last. Null until a worker has worked it out.';
comment on column pgsched.waits.upstream_tenant_id is 'The one tenant that it waits for, if any.';
comment on column pgsched.waits.for_every_tenant is 'Whether it waits for all the tenants of that job.';
comment on column pgsched.waits.expires_at is 'When it is given up as missed, under expires_after.';
comment on column pgsched.waits.first_name is 'The job''s first name, which no rename changes.';
