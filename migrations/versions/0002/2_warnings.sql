-- What a worker has that others may not share. Workers of the first release write no row.
create table pgsched._worker_details (
    worker text collate "C" primary key,
    zone_rules text collate "C" not null,  -- the IANA version of its tzdata, such as 2025b
    application text collate "C" not null,  -- a digest of the next column
    handlers text not null,  -- JSON, {job: [module, function, digest of the code]}, whatever --only selects
    warnings text[] not null  -- about its own set-up
);

-- Job names that two applications seem to share.
create table pgsched._name_clashes (
    job text collate "C",
    application text collate "C",
    other_application text collate "C",
    warning text not null,
    warn_from timestamptz not null,  -- until then, it may be a deploy
    primary key (job, application, other_application)
);

-- The zone rules under which the next times of a job's schedules were worked out.
create table pgsched._zone_reviews (
    job text collate "C" primary key,
    zone_rules text collate "C",  -- null: unknown, or several
    after_id bigint not null default 0,  -- the schedules up to this one have been reviewed
    done boolean not null default false
);
insert into pgsched._zone_reviews (job) select name from pgsched._jobs;

-- Schedules whose next time a client has worked out, under zone rules that nobody knows.
create table pgsched._unreviewed_schedules (
    job text collate "C" not null,
    ids bigint[] not null,
    tried_at timestamptz  -- when a worker found them locked
);
alter table pgsched._unreviewed_schedules replica identity full;

-- One row: the last reading of the database's clock.
create table pgsched._clock (
    only_row boolean primary key default true check (only_row),
    read_at timestamptz
) with (fillfactor = 10);
insert into pgsched._clock default values;

-- Where two readings in a row were far apart: the clock jumped, or no worker was running.
create table pgsched._clock_leaps (
    from_time timestamptz primary key,
    to_time timestamptz not null,
    witnessed boolean not null default false  -- a worker ran all through it, so it was a jump
);

-- At most one row: the last time that the clock was set back, and how far the repair has come.
create table pgsched._clock_correction (
    only_row boolean primary key default true check (only_row),
    from_time timestamptz not null,
    to_time timestamptz not null,
    resume_from timestamptz not null,  -- when the repair began
    after_id bigint not null default 0,  -- this pass has looked at the schedules up to this one
    passed_over boolean not null default false,  -- and has had to leave one that was locked
    repaired boolean not null default false
);

-- The checkpoint before the clock was set back. Instants up to it may have run already.
alter table pgsched._schedules add column rewound_from timestamptz;
