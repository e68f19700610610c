-- A number for work that has no occurrence yet, and which it keeps when it gets one. With a null
-- tenant it stands for a whole fan-out, and with only a request for all that this asks for.
-- An occurrence also goes by its own id.
create or replace function pgsched._work_id(key text, tenant text, scheduled_at timestamptz, request bigint)
returns bigint language sql stable
return hashtextextended(jsonb_build_array(key, tenant, extract(epoch from scheduled_at), request)::text, 0);
