-- Instants that have been found due, or asked for, and whose occurrences are still to be made.
-- A row holds one instant, and either a page of tenants or the promise to list them.
create table pgsched._pages (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    key text collate "C" not null,
    scheduled_at timestamptz not null,
    listed boolean not null,  -- false: the directory has yet to be read for this instant
    tenants text[] not null,  -- listed: the lanes to plan. Not listed: those that have a page already
    by_zone boolean not null,  -- the instant is only for the tenants whose zone is spelled "spelling"
    spelling text collate "C" not null,
    -- These go into the occurrences.
    origin text collate "C" not null,
    time_zone text not null,
    args jsonb,
    request_id bigint,
    problem text,
    exclusive boolean not null,
    when_busy text not null,
    jitter float8 not null,
    expires_at timestamptz,
    -- A job's pages are planned in this order: live instants, then each backfill or re-run in turn.
    turn bigint not null generated always as (
        case when origin in ('backfill', 'rerun') then request_id else 0 end) stored,
    created_at timestamptz not null default statement_timestamp(),
    error text
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500, vacuum_truncate = off);
alter table pgsched._pages alter column tenants set storage external;
create index _pages_order on pgsched._pages (job, turn, scheduled_at, id);
create index _pages_request on pgsched._pages (request_id) where request_id is not null;
create index _pages_error on pgsched._pages (job) where error is not null;

-- A request that is carried out in steps adds up its lanes here, and sets "planned" at the end.
-- While its pages are being planned, its retry_at is 'infinity', so that no worker takes it again.
alter table pgsched._requests add column counted bigint not null default 0;
create index _requests_past_stops on pgsched._requests (job, done_at)
    where done_at is not null and kind in ('cancel', 'unschedule');

-- Finds a lane's occurrences under overlap="allow", as _occurrences_head does for other jobs.
create index _occurrences_shared on pgsched._occurrences (job, key, tenant, scheduled_at) where not exclusive;

-- Lanes whose last instants all expired before they could start, and how many in a row. The lane's
-- next occurrence takes the count over, and goes ahead of the others.
alter table pgsched._occurrences add column times_unserved smallint not null default 0;
create table pgsched._unserved (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",
    times smallint not null,
    scheduled_at timestamptz not null,
    primary key (job, key, tenant)
);

-- The instant of a one-off that is paused. When it passes, the one-off gets a missed row.
alter table pgsched._schedules add column paused_due_at timestamptz;
create index _schedules_paused_due on pgsched._schedules (paused_due_at) where paused_due_at is not null;

-- What clients ask workers about the directory, which only workers read.
create table pgsched._questions (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    question jsonb not null,
    answer jsonb,
    asked_at timestamptz not null default clock_timestamp()
);
