-- A rename moves no row. A job is stored under its first name for ever: that is _jobs.name, and the
-- column "job" of every private table. Only the history has the name that each run had.

-- The name in the definition in force. It differs from "name" only for a job that has been renamed.
alter table pgsched._jobs add column current_name text collate "C" not null
    generated always as (coalesce(definition ->> 'name', name)) stored;
create index _jobs_current_name on pgsched._jobs (current_name);

-- Every name of each job that has had more than one, the first included. Rows are never deleted.
create table pgsched._names (
    name text collate "C" primary key,
    job text collate "C" not null,
    id bigint generated always as identity
);
create index _names_job on pgsched._names (job);

-- What a worker calls a job, where that is not its first name.
create table pgsched._worker_names (
    worker text collate "C",
    job text collate "C",
    name text collate "C" not null,
    primary key (worker, job)
);
