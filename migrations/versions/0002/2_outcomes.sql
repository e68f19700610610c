-- The instant that failed. Null in a row from before this version: _failure_order then looks it up.
alter table pgsched._failing add column scheduled_at timestamptz,
    add column departed_at timestamptz;  -- since when its tenant has been out of the directory

-- One-offs that were missed or skipped, and have not been run since.
create table pgsched._unrun_one_offs (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",  -- '' also stands for a whole fan-out
    scheduled_at timestamptz not null,
    run_id bigint not null,
    schedule_id bigint not null,
    reported_until timestamptz not null,
    primary key (job, key, tenant)
);

-- The last few instants of each job at which tenants could not start within expires_after.
create table pgsched._expired_instants (
    job text collate "C",
    scheduled_at timestamptz,
    run_id bigint not null,  -- of one of those tenants
    primary key (job, scheduled_at)
);

-- Runs whose problem a person has dismissed. A user's transaction writes only here, so that no
-- worker waits for it. _tidy_problems then deletes the problems themselves.
create table pgsched._dismissed (run_id bigint primary key);

-- For _gap_was_filled.
create index _requests_for_all_tenants on pgsched._requests (job, since)
    where kind in ('backfill', 'trigger') and tenant_id is null and since is not null;
