-- Names that start with an underscore are private. There are no foreign keys: their checks lock
-- the parent row, and no open transaction may hold up another job's work.

create table pgsched._schema (
    version integer primary key,
    oldest_code integer not null  -- the lowest schema version whose code can still use this one
);
insert into pgsched._schema values (1, 1);

create table pgsched.tenants (
    id text primary key,
    time_zone text,
    enabled boolean default true
);

create table pgsched._workers (
    id text collate "C" primary key,
    host text not null,
    pid integer not null,
    version text not null,
    manifest text collate "C" not null,
    lease interval not null,
    concurrency integer not null,
    started_at timestamptz not null default clock_timestamp(),
    seen_at timestamptz not null default clock_timestamp(),
    unbroken_since timestamptz not null default clock_timestamp()
) with (fillfactor = 20);

-- Every definition that a job has had.
create table pgsched._definitions (
    job text collate "C",
    digest text collate "C",
    definition jsonb not null,
    first_seen_at timestamptz not null,
    primary key (job, digest)
);

-- A manifest is a set of definitions. Workers that run the same code share one.
create table pgsched._manifests (
    manifest text collate "C",
    job text collate "C",
    digest text collate "C" not null,
    primary key (manifest, job)
);

-- The definition in force. Durations are in seconds.
create table pgsched._jobs (
    name text collate "C" primary key,
    digest text collate "C" not null,
    definition jsonb not null,
    policy text generated always as (definition ->> 'policy') stored,
    enabled boolean generated always as ((definition #> '{policy,enabled}')::boolean) stored,
    per_tenant boolean generated always as ((definition #> '{policy,per_tenant}')::boolean) stored,
    concurrency integer generated always as ((definition #>> '{policy,concurrency}')::integer) stored,
    paused boolean not null default false,  -- schedules stored from now on start paused
    toggled_at timestamptz,  -- when paused last changed
    disabled_from timestamptz,  -- the latest period whose instants are owed to nobody
    disabled_until timestamptz,
    forgotten boolean not null default false  -- the row stays for its history's retention
);
create index _jobs_toggled on pgsched._jobs (name) where toggled_at is not null;

create table pgsched._schedules (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    key text collate "C",  -- null: the schedule declared in code
    tenant_id text collate "C",
    timing jsonb,  -- null: the code declares none
    args jsonb,
    paused boolean not null default false,
    follows_job boolean not null default true,  -- it was not paused or resumed by itself
    removed bigint,  -- its own id, while it stays only until its due instants are accounted for
    created_at timestamptz not null default clock_timestamp(),
    checkpoint timestamptz not null,
    earlier jsonb,  -- [{timing, until}]: replaced timings whose instants are not settled yet
    wake_at timestamptz,  -- when the planner must look next
    fans_out boolean not null default false,  -- a hint: planning this row reads the directory
    next_due_at timestamptz,
    following_at timestamptz,  -- the instant after next_due_at, so that SQL can judge "overdue"
    owed_first timestamptz,  -- the first two planned instants since the job's last success
    owed_second timestamptz,
    error text,
    unique nulls not distinct (job, tenant_id, key, removed)
) with (autovacuum_vacuum_scale_factor = 0.02);
create index _schedules_wake on pgsched._schedules (fans_out, wake_at) where wake_at is not null;
create index _schedules_next on pgsched._schedules (job, next_due_at) where next_due_at is not null;
create index _schedules_error on pgsched._schedules (job) where error is not null;
create index _schedules_following on pgsched._schedules (job, paused) where follows_job;
create index _schedules_removed on pgsched._schedules (removed) where removed is not null;

-- Tenants left out of a schedule that fans out.
create table pgsched._paused_tenants (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",
    paused_at timestamptz,
    resumed_at timestamptz,
    primary key (job, key, tenant, paused_at)
);

-- When jobs were paused, resumed and redefined: why an instant may be owed to nobody.
create table pgsched._changes (
    job text collate "C" not null,
    key text collate "C",  -- null: all; '': the declared schedule
    tenant_id text collate "C",  -- null: all
    at timestamptz not null default clock_timestamp(),
    kind text not null check (kind in ('paused', 'resumed', 'defined')),
    digest text collate "C"  -- the definition that came into force
);
create index _changes_job on pgsched._changes (job, at);
-- A table with no key needs this, or a publication for all tables would forbid deleting from it.
alter table pgsched._changes replica identity full;

-- In a lane's columns, '' stands for "none", so that lanes compare with an indexable "=".
create sequence pgsched._occurrence_ids cache 100;
create table pgsched._occurrences (
    id bigint not null default nextval('pgsched._occurrence_ids'),
    scheduled_at timestamptz not null,
    run_at timestamptz not null,
    expires_at timestamptz,
    started_at timestamptz,
    request_id bigint,
    token integer not null default 0,  -- the fence: every change of state raises it
    attempt integer not null default 0,
    failures integer not null default 0,
    crashes integer not null default 0,
    exclusive boolean not null,  -- takes its lane for itself
    recoverable boolean not null default true,
    cancelled boolean not null default false,
    state text collate "C" not null,
    origin text collate "C" not null,
    job text collate "C" not null,
    key text collate "C" not null,
    tenant text collate "C" not null,
    worker text collate "C",
    time_zone text not null,
    args jsonb,
    primary key (id, token)
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off
);
-- One head a lane. No predicate below implies another's, so each statement has one index to choose.
create unique index _occurrences_head on pgsched._occurrences (job, key, tenant)
    where state <> 'waiting' and exclusive;
create index _occurrences_pending on pgsched._occurrences (job, run_at) where state = 'pending';
create index _occurrences_running on pgsched._occurrences (job, worker) where state = 'running';
create index _occurrences_waiting
    on pgsched._occurrences (job, key, tenant, (origin = 'backfill'), scheduled_at, id)
    where state = 'waiting';
create index _occurrences_backfill on pgsched._occurrences (job, key, tenant)
    where origin = 'backfill' and state <> 'waiting';
create index _occurrences_expiry on pgsched._occurrences (expires_at)
    where expires_at is not null and attempt = 0;
create index _occurrences_last_chance on pgsched._occurrences (id) where crashes >= 3;
create index _occurrences_cancelled on pgsched._occurrences (worker) where cancelled;
create index _occurrences_request on pgsched._occurrences (request_id) where request_id is not null;

-- Appended to, so that saving never waits for an earlier save's transaction.
create table pgsched._progress (
    occurrence_id bigint,
    id bigint generated always as identity,
    value jsonb not null,
    primary key (occurrence_id, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);

create table pgsched.runs (
    id bigint generated always as identity primary key,
    occurrence_id bigint,
    job text collate "C" not null,
    schedule_key text collate "C",
    tenant_id text collate "C",
    scheduled_at timestamptz not null,
    started_at timestamptz,
    finished_at timestamptz not null default clock_timestamp(),
    duration interval,
    attempt integer,
    origin text not null,
    outcome text not null,
    error_code text,
    error text,
    traceback text,
    will_retry boolean not null default false,
    result jsonb,
    missed_from timestamptz,
    missed_count bigint,
    worker text,
    correlation_id text,
    trace_id text,
    time_zone text,
    args jsonb,
    request_id bigint,
    blocked_by bigint,
    in_transaction boolean not null default false,
    unique (occurrence_id, attempt)
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_analyze_scale_factor = 0.02);
-- The instant comes before the tenant, so that a fan-out writes to one end of the index.
create index runs_by_instant on pgsched.runs (job, scheduled_at, tenant_id);
create index runs_not_succeeded on pgsched.runs (job, scheduled_at) where outcome <> 'succeeded';
create index runs_by_key on pgsched.runs (job, schedule_key, tenant_id, scheduled_at)
    where schedule_key is not null;
create index runs_by_request on pgsched.runs (request_id) where request_id is not null;

-- What job_status needs of the history, kept apart from retention. Each batch of runs appends a
-- row for each job, so that workers never queue on one; maintenance folds them together.
create table pgsched._marks (
    job text collate "C" not null,
    last_at timestamptz not null,
    last_outcome text not null,
    success_at timestamptz,
    satisfied_at timestamptz  -- succeeded, or skipped because the period was done
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
create index _marks_job on pgsched._marks (job);
alter table pgsched._marks replica identity full;

-- Lanes whose last run failed.
create table pgsched._failing (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",
    run_id bigint not null,
    primary key (job, key, tenant)
);

-- The once_per periods for which a lane has succeeded. Never deleted.
create table pgsched._periods (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",
    period text collate "C",
    primary key (job, key, tenant, period)
);

-- What users ask for. Their transactions write here, and workers write the lanes.
create table pgsched._requests (
    id bigint generated always as identity primary key,
    kind text not null check (kind in ('trigger', 'backfill', 'rerun', 'cancel', 'unschedule')),
    job text collate "C" not null,
    key text collate "C",  -- null: all; '': the declared schedule
    tenant_id text collate "C",
    args jsonb,
    since timestamptz,
    until timestamptz,
    force boolean not null default false,
    created_at timestamptz not null default clock_timestamp(),
    retry_at timestamptz,
    done_at timestamptz,
    planned bigint,
    error text
);
create index _requests_open on pgsched._requests (id)
    where done_at is null and kind in ('trigger', 'backfill', 'rerun');
create index _requests_stops on pgsched._requests (job, id)
    where done_at is null and kind in ('cancel', 'unschedule');
create index _requests_done on pgsched._requests (done_at) where done_at is not null;
