-- The id of the newest stop that covers some work, by its filter or because it lists that work.
create or replace function pgsched._covering_work(
    stops jsonb, key text, tenant text, scheduled_at timestamptz, request bigint, occurrence bigint
) returns bigint language sql stable
return greatest(pgsched._covering(stops, key, tenant), case when stops ? 'listed' then coalesce(
    stops -> occurrence::text,
    stops -> pgsched._work_id(key, tenant, scheduled_at, request)::text,
    stops -> pgsched._work_id(key, null, scheduled_at, request)::text,
    stops -> pgsched._work_id(null, null, null, request)::text)::bigint end);
