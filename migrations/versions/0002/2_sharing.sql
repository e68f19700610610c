alter table pgsched._jobs
    add column priority integer not null
        generated always as (coalesce((definition #>> '{policy,priority}')::integer, 0)) stored,
    add column tenant_concurrency integer
        generated always as ((definition #>> '{policy,tenant_concurrency}')::integer) stored,
    -- The jobs that share a rate have the same rate_name. A job's own rate is named after the job.
    add column rate_name text collate "C" generated always as (
        case when definition #> '{policy,rate_starts}' is not null
        then coalesce('shared ' || (definition #>> '{policy,rate_name}'), name) end) stored,
    add column paused_by text[];  -- as in _schedules
create index _jobs_priority on pgsched._jobs (priority) where priority <> 0;
create index _jobs_rate on pgsched._jobs (rate_name) where rate_name is not null;

-- Within a job, tenants take turns. A tenant's first pending occurrence has turn 0, and its others
-- have later turns. takes_turns marks the pending rows that count for that. A lane with no key has one
-- pending occurrence at most, so a plain fan-out has no such rows, and pays nothing.
-- A parked occurrence has had its run_at put off, for a hold or for its tenant's rate.
alter table pgsched._occurrences
    add column turn integer not null default 0,
    add column takes_turns boolean not null default false,
    add column parked_from timestamptz;  -- its own run_at, while it is parked
drop index pgsched._occurrences_pending;
create index _occurrences_pending on pgsched._occurrences (job, turn, run_at, id) where state = 'pending';
create index _occurrences_turns on pgsched._occurrences (job, tenant, turn, run_at) where takes_turns;
create index _occurrences_parked on pgsched._occurrences (job, id) where parked_from is not null;

-- Jobs whose parked occurrences must be judged again, from an id on.
create table pgsched._unparking (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    after_occurrence bigint not null default 0
);

-- The recent starts of each rate: in all (scope ''), and for each tenant if a job asks for that.
-- A claim writes its starts under its worker's id and a moment ahead. Once the runs have begun, the
-- worker confirms them: they move to the present, under no worker.
create table pgsched._rate_starts (
    name text collate "C",
    scope text collate "C",
    at timestamptz,
    worker text collate "C",
    starts integer not null,
    primary key (name, scope, at, worker)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index _rate_starts_unconfirmed on pgsched._rate_starts (worker) where worker <> '';

-- The pauses that are holds, or that end by themselves. A null key or tenant means all.
create table pgsched._pauses (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    key text collate "C",
    tenant_id text collate "C",
    made_with text not null,  -- see _pause_filter
    hold boolean not null,
    until timestamptz,
    paused_at timestamptz not null default clock_timestamp(),
    unique (job, made_with)
);
create index _pauses_hold on pgsched._pauses (job, coalesce(tenant_id, '')) where hold;
create index _pauses_until on pgsched._pauses (until) where until is not null;

-- paused_by names the pauses that keep a row paused, so that one can be lifted without the others.
-- It is null in a row that follows its job, and in one that was paused before this version.
alter table pgsched._schedules add column paused_by text[], add column pause_reason text;
alter table pgsched._paused_tenants add column paused_by text[], add column reason text;

-- For pause_after_failures: how many of the lane's instants have failed since a success or a pause.
alter table pgsched._failing
    add column in_a_row integer not null default 1,
    add column must_pause boolean not null default false;
create index _failing_must_pause on pgsched._failing (job) where must_pause;

-- For max_schedules. A row is only there to be locked while its tenant's schedules are counted.
create table pgsched._tenant_locks (
    job text collate "C",
    tenant text collate "C",
    primary key (job, tenant)
);
