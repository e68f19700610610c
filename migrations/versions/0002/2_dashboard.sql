-- The workers of the last days that have gone. _forget_worker fills it and empties it.
create table pgsched._former_workers (
    id text collate "C" primary key,
    host text not null,
    pid integer not null,
    version text not null,
    started_at timestamptz not null,
    seen_at timestamptz not null,
    died boolean not null  -- it went silent for its whole lease, and did not say that it left
);
create index _former_workers_seen on pgsched._former_workers (seen_at);

-- These find a tenant's or a schedule's rows of pgsched.failing. They are on that view's own
-- expressions, so no statement on the table itself can choose them.
create index _failing_of_tenant on pgsched._failing (nullif(tenant, ''), job)
    where nullif(tenant, '') is not null;
create index _failing_of_schedule on pgsched._failing (job, nullif(key, ''), nullif(tenant, ''))
    where nullif(key, '') is not null;
