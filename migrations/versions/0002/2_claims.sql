create type pgsched._claimed_v2 as (
    id bigint, token integer, job text, schedule_key text, tenant_id text,
    scheduled_at timestamptz, origin text, attempt integer, failures integer,
    time_zone text, args text, progress text, expired boolean, period text,
    shares_period boolean, upstream text
);

-- Where a job's live rows began in two indexes when a worker last looked: its first pending
-- occurrence, and the earliest start of those that run. See "Cursors" in the design.
create type pgsched._cursor as (run_at timestamptz, id bigint, started_at timestamptz);
drop index pgsched._occurrences_running;
create index _occurrences_running on pgsched._occurrences (job, started_at) where state = 'running';
