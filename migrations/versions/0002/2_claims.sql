create type pgsched._claimed_v2 as (
    id bigint, token integer, job text, schedule_key text, tenant_id text,
    scheduled_at timestamptz, origin text, attempt integer, failures integer,
    time_zone text, args text, progress text, expired boolean, period text,
    shares_period boolean, upstream text
);
