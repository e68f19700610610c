-- The holds that cover a lane. It is inlined, and costs two index probes.
create or replace function pgsched._holds(p_job text, p_key text, p_tenant text)
returns table (id bigint, until timestamptz) language sql stable as $$
    select id, until from pgsched._pauses
    where hold and job = p_job and coalesce(tenant_id, '') = any (array['', p_tenant]) and (key is null or key = p_key)
$$;
