-- The job that a job follows, which is its "upstream".
alter table pgsched._jobs
    add column upstream text collate "C" generated always as (definition #>> '{policy,after}') stored,
    add column takes_instants boolean not null generated always as (  -- it has no timing of its own
        definition #>> '{policy,after}' is not null and definition ->> 'timing' is null) stored;
create index _jobs_upstream on pgsched._jobs (upstream) where upstream is not null;

-- Lanes of followers that wait for their upstream. A wait ends as an occurrence or as a row of the
-- history. After a skipped-upstream row it stays, so that a repair of the upstream can release it.
create table pgsched._waits (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    key text collate "C" not null,
    tenant text collate "C" not null,
    scheduled_at timestamptz not null,
    -- These go into the occurrence.
    origin text collate "C" not null,
    time_zone text not null,
    args jsonb,
    request_id bigint,
    expires_at timestamptz,
    period text collate "C",
    for_other_period boolean,
    queues boolean not null,  -- it waits for a busy lane, whatever overlap says
    -- What it waits for.
    upstream text collate "C" not null,
    upstream_at timestamptz,  -- null until a worker has worked it out
    upstream_tenant text collate "C",  -- '': a global job's lane. Null: every tenant
    wall timestamp,  -- set if it waits for a round: this wall time in each tenant's zone
    look_at timestamptz,  -- when to look at the upstream again. Null: when a run of it ends
    run_id bigint,  -- its skipped-upstream row. Null while it is waiting
    error text  -- why a worker could not decide it
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off);
-- The period is part of the key, because a calendar can move two periods to one instant.
create unique index _waits_lane on pgsched._waits (job, scheduled_at, tenant, key, period) nulls not distinct;
create index _waits_for on pgsched._waits (upstream, upstream_tenant, upstream_at);
create index _waits_awake on pgsched._waits (job, upstream, upstream_at) where look_at is not null;
create index _waits_open on pgsched._waits (job, upstream, upstream_at) where run_id is null;
create index _waits_expiry on pgsched._waits (expires_at) where expires_at is not null;
create index _waits_error on pgsched._waits (job) where error is not null;
create index _waits_request on pgsched._waits (request_id) where request_id is not null;

-- Lanes of followed jobs whose runs have ended, until their waits have been woken. Rows are only
-- appended, so that a transaction which completes a run shares no row with any other.
create table pgsched._upstream_endings (
    job text collate "C" not null,
    scheduled_at timestamptz not null,
    tenants text[] not null,
    mends boolean not null  -- these runs may release a follower that has been skipped
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500, vacuum_truncate = off);
create index _upstream_endings_job on pgsched._upstream_endings (job);
alter table pgsched._upstream_endings replica identity full;

-- For a follower that runs once a round: the wall time of the last round that it has dealt with, and
-- its checkpoint when it last looked. If the checkpoint has moved since, a pause came between.
alter table pgsched._schedules add column closed_wall timestamp, add column closed_wall_as_of timestamptz;

-- The instant that such a follower took for each round. Its own followers wait for that one.
create table pgsched._rounds (
    job text collate "C",
    wall timestamp,
    scheduled_at timestamptz not null,
    primary key (job, wall)
);

-- How the upstream did, for execution.upstream.
alter table pgsched._occurrences add column upstream jsonb;
