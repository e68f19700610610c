-- A re-run or a cancellation that is for exactly what a person was shown. Null: its filter decides.
alter table pgsched._requests
    add column run_ids bigint[],
    add column work_ids bigint[];  -- see _work_id

-- What the dashboard has asked a visitor to confirm. No row names a tenant.
create table pgsched._confirmations (
    id uuid primary key default gen_random_uuid(),
    job text collate "C" not null,
    action text not null,
    ids bigint[] not null,  -- of the runs, the work or the pauses that it showed
    basis text not null,  -- what must still be the same when it is confirmed
    created_at timestamptz not null default clock_timestamp(),
    answer text,  -- what was done. Null until it is confirmed
    request_id bigint
);
create index _confirmations_created on pgsched._confirmations (created_at);

-- The dashboard's cookies that were given up before their end.
create table pgsched._signed_out (
    session text collate "C" primary key,
    until timestamptz not null
);
