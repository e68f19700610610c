-- A time for a message. It reads the same whatever the session's DateStyle and zone.
create or replace function pgsched._utc_text(moment timestamptz) returns text language sql stable
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"');
