-- The once_per period is fixed at planning. Null: the job has none, or the claim works it out.
-- for_other_period is true if scheduled_at lies outside it, as when a calendar has moved the date.
alter table pgsched._pages add column period text collate "C", add column for_other_period boolean;
alter table pgsched._occurrences add column period text collate "C", add column for_other_period boolean;
alter table pgsched.runs add column period text collate "C", add column for_other_period boolean;
comment on column pgsched.runs.period is 'The once_per period that it counts for, such as 2026-09.';
comment on column pgsched.runs.for_other_period is 'True if scheduled_at lies outside that period, as when a calendar moved the date. Otherwise null.';

-- Under once_per_scope="tenant", a tenant's keys share their periods. An occurrence notes that at its
-- first start, so that its idempotency key stays the same if the scope changes before a retry.
alter table pgsched._jobs add column once_per_tenant boolean not null
    generated always as (definition #>> '{policy,once_per_scope}' is not distinct from 'tenant') stored;
alter table pgsched._occurrences add column shares_period boolean;

-- A period that is reopened keeps its row. Workers of schema 1 therefore still take it for done,
-- and never run it under its old idempotency key. The key comes last in the index, so that one probe
-- finds a tenant's period under any key.
alter table pgsched._periods
    add column scheduled_at timestamptz,
    add column done_at timestamptz,
    add column is_open boolean not null default false,
    add column times_reopened integer not null default 0,
    drop constraint _periods_pkey,
    add primary key (job, tenant, period, key);
create index _periods_open on pgsched._periods (job) where is_open;

-- Workers of schema 1 take a request once its retry_at has passed. One that they must not take has
-- a retry_at that never comes, and keeps the real value in guarded_retry_at.
alter table pgsched._requests
    add column period text collate "C",
    add column needs_version smallint not null default 1,
    add column guarded_retry_at timestamptz;
