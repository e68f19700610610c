create or replace view pgsched.workers as
select id, host, pid, version, started_at, seen_at, lease, concurrency,
    seen_at + lease > statement_timestamp() as alive
from pgsched._workers;

comment on view pgsched.workers is 'Workers that have started, and have neither stopped nor been recovered.';
comment on column pgsched.workers.id is 'New at each start.';
comment on column pgsched.workers.host is 'Its host name.';
comment on column pgsched.workers.pid is 'Its process id.';
comment on column pgsched.workers.version is 'Its version of pgsched.';
comment on column pgsched.workers.started_at is 'When it started.';
comment on column pgsched.workers.seen_at is 'Its last heartbeat.';
comment on column pgsched.workers.lease is 'How long it may be silent.';
comment on column pgsched.workers.concurrency is 'Its slots.';
comment on column pgsched.workers.alive is 'Whether its lease holds.';
