-- A row begins when a worker first sees a problem, and becomes an alert once it has opened_at.
create table pgsched._alerts (
    id bigint generated always as identity primary key,
    job text collate "C" not null,
    kind text collate "C" not null,
    noticed_at timestamptz not null,
    opened_at timestamptz,
    clear_since timestamptz,  -- the problem has gone, but may come back before the alert resolves
    resolved_at timestamptz,
    lanes bigint,
    summary text not null,  -- holds nothing of any tenant
    -- These two may name the tenants, or quote their errors. See _erase_from_alerts.
    detail text,
    command text not null,
    tenants text[] not null,
    url text,
    -- An alert has two messages. The second is sent only after the first.
    messages_sent smallint not null default 0,
    tries integer not null default 0,  -- that have failed in a row
    retry_at timestamptz,
    delivery_error text
);
create unique index _alerts_unresolved on pgsched._alerts (job, kind) where resolved_at is null;
create index _alerts_job on pgsched._alerts (job, kind, resolved_at);
create index _alerts_resolved on pgsched._alerts (resolved_at);
create index _alerts_unsent on pgsched._alerts (job, kind, id)
    where messages_sent < num_nonnulls(opened_at, resolved_at);

-- Chores of alerting that one worker does for all: looking for problems, sending, and the heartbeat.
create table pgsched._alert_turns (
    chore text collate "C" primary key,
    worker text collate "C",  -- who is at it. Null between two turns
    taken_at timestamptz not null,
    until timestamptz not null  -- no other turn starts before this, unless that worker has gone
) with (fillfactor = 10);
