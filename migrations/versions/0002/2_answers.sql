-- The last of its attempts that raised Defer.
alter table pgsched._occurrences add column deferred_attempt integer;

-- When the job first had remember=True. Its successes are kept from then on, even while a deploy
-- or a rollback takes the option away, so that what is remembered is never out of date.
alter table pgsched._jobs add column remembers_since timestamptz;

-- Each lane's newest success. Rows are added and older ones deleted, never replaced in place, so
-- that no worker waits for a user's transaction.
create table pgsched._remembered (
    job text collate "C",
    key text collate "C",
    tenant text collate "C",
    run_id bigint,
    scheduled_at timestamptz not null,
    result jsonb,
    primary key (job, key, tenant, run_id)
) with (autovacuum_vacuum_scale_factor = 0.05);
