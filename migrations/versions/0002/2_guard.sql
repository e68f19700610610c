-- The guard keeps a worker from planning or claiming what needs newer code than it has.
-- needs_version is the schema version whose code a row needs, and code_version is a worker's.
alter table pgsched._jobs add column needs_version smallint not null default 1;
alter table pgsched._occurrences add column needs_version smallint not null default 1;
create index _occurrences_guarded on pgsched._occurrences (job) where needs_version > 1;

-- Workers of schema 1 find schedules by fans_out. A schedule that they must not see has null there,
-- and keeps the value in guarded_fans_out.
alter table pgsched._schedules
    add column needs_version smallint not null default 1,
    add column guarded_fans_out boolean,
    alter column fans_out drop not null;
create index _schedules_guarded_wake on pgsched._schedules (guarded_fans_out, wake_at)
    where guarded_fans_out is not null and wake_at is not null;
create index _schedules_guarded on pgsched._schedules (job)
    where needs_version > 1 and wake_at is not null;

-- Workers find their jobs in _manifests. A job that is too new for a manifest waits here instead.
alter table pgsched._manifests add column code_version smallint not null default 1;
create table pgsched._guarded_manifests (like pgsched._manifests including all);
