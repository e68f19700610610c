create table pgsched.audit (
    at timestamptz not null default clock_timestamp(),
    actor text not null,
    action text collate "C" not null,
    job text collate "C",
    schedule_key text collate "C",
    tenant_id text collate "C",
    reason text,
    details jsonb not null default '{}',
    request_id bigint,
    database_role text not null,
    id bigint generated always as identity primary key
);
create index audit_by_time on pgsched.audit (at);
create index audit_by_job on pgsched.audit (job, id);
create index audit_by_tenant on pgsched.audit (tenant_id, id) where tenant_id is not null;
create index audit_by_request on pgsched.audit (request_id) where request_id is not null;

comment on table pgsched.audit is 'Who did what, and why: one row for each action and job.';
comment on column pgsched.audit.at is 'When it was done.';
comment on column pgsched.audit.actor is 'Who did it, as the caller said. It is pgsched for what is automatic.';
comment on column pgsched.audit.action is 'pause, resume, cancel, trigger, rerun, backfill, reopen, dismiss, forget, erase or define.';
comment on column pgsched.audit.job is 'The job. Null for an erasure.';
comment on column pgsched.audit.schedule_key is 'The key that it was limited to, if any.';
comment on column pgsched.audit.tenant_id is 'The tenant that it was limited to, if any.';
comment on column pgsched.audit.reason is 'Why, as the caller said.';
comment on column pgsched.audit.details is 'The other arguments and the reach of the action, or what changed in a definition.';
comment on column pgsched.audit.request_id is 'The request that it made. Its runs have the same request_id.';
comment on column pgsched.audit.database_role is 'The role that was connected.';
comment on column pgsched.audit.id is 'Later rows have higher ids.';

-- What an attempt logged, under keep_logs. It is written before the attempt's result, so that the
-- run and its lines appear together. The run has no id by then.
create table pgsched._run_logs (
    occurrence_id bigint,
    attempt integer,
    job text collate "C" not null,
    tenant_id text collate "C",
    stored_at timestamptz not null default clock_timestamp(),
    dropped bigint not null default 0,  -- earlier lines that had no room
    lines jsonb not null,  -- [[seconds since 1970, level, logger, message]]
    primary key (occurrence_id, attempt)
) with (autovacuum_vacuum_scale_factor = 0.02);
