-- Instants of schedules that were missed in the last day. See _reported_gaps.
create table pgsched._recent_gaps (
    run_id bigint primary key,
    reported_until timestamptz not null
);

-- For _late_lanes.
create index _occurrences_deferred on pgsched._occurrences (job) where deferred_attempt is not null;

-- Since when a period has been waiting to run again. Null once that is dismissed.
alter table pgsched._periods add column reopened_at timestamptz;

-- Runs that have ended on a worker, and whose rows the database keeps refusing.
create table pgsched._refused_endings (
    worker text collate "C",
    job text collate "C",
    runs integer not null,
    error text not null,
    primary key (worker, job)
);
