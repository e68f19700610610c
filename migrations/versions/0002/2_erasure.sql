-- An erasure is a request with no job. No worker of schema 1 looks for requests of this kind.
alter table pgsched._requests drop constraint _requests_kind_check,
    add constraint _requests_kind_check
    check (kind in ('trigger', 'backfill', 'rerun', 'cancel', 'unschedule', 'erase')) not valid;

-- Erasures that are under way. Only this row names the tenant, and it goes when the request ends.
create table pgsched._erasures (
    request_id bigint primary key,
    tenant text collate "C" not null,
    -- The directories that were found not to list it. One in code is known only by its jobs.
    checked_directories jsonb[] not null default '{}',
    checked_jobs text[] not null default '{}',
    longer_ids text[] not null default '{}',  -- other tenants' ids that hold this one, and must stay whole
    step text,  -- null until every directory has been checked
    step_began_at timestamptz not null default clock_timestamp(),
    after_id bigint,  -- how far the step has read its table
    -- It passes over the tables again and again, until a pass finds nothing.
    awaited text[],  -- the transactions that were writing when this pass began
    last_run_id bigint,  -- the history's newest row at that moment
    clean_run_id bigint,  -- an earlier pass has dealt with the history up to this row
    jobs_with_live_keys text[] not null default '{}',  -- others use a key in them that names it
    found_in_pass boolean not null default false,
    found_lookalike boolean not null default false,  -- an id that differs only in capitals or spaces
    left_in text[] not null default '{}'  -- where the id stays, in what belongs to others
);
