-- The lanes of schedules with measured_from="end". A lane has no row until its first instant.
create table pgsched._from_end_lanes (
    schedule_id bigint,
    tenant text collate "C",
    job text collate "C" not null,
    key text collate "C" not null,
    scheduled_at timestamptz not null,  -- its newest instant
    ended_at timestamptz,  -- when that instant's occurrence ended; null while it is unfinished
    overdue_at timestamptz,  -- while it is unfinished: from when that makes the job overdue
    primary key (schedule_id, tenant)
) with (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 500);
create index _from_end_lanes_overdue on pgsched._from_end_lanes (job, overdue_at) where overdue_at is not null;

-- The schedule whose next instant is measured from the end of this occurrence.
alter table pgsched._occurrences add column measures_for bigint;
