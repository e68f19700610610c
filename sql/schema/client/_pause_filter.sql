-- Names a pause by the filter that it was made with.
create or replace function pgsched._pause_filter(job text, key text, tenant text) returns text
language sql stable
return jsonb_build_array(lower(trim(job)), key, tenant)::text;
