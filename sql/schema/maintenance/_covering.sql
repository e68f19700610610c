-- The id of the newest of them that covers a lane, or a request's own filter.
create or replace function pgsched._covering(stops jsonb, key text, tenant text) returns bigint
language sql immutable
return greatest(
    (stops -> '*')::bigint, (stops -> pgsched._filter(key, null))::bigint,
    (stops -> pgsched._filter(null, tenant))::bigint, (stops -> pgsched._filter(key, tenant))::bigint);
