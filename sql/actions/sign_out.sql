-- Ends a session in every process of the dashboard, and forgets those that have lapsed anyway.
with lapsed as (delete from pgsched._signed_out where until < clock_timestamp() - interval '1 day')
insert into pgsched._signed_out values ($session::text, to_timestamp($until::float8)) on conflict do nothing
