create or replace function pgsched._matching(p_job text, stops jsonb)
returns table (id bigint, tid tid, state text, stop bigint) language sql stable as $$
    select id, ctid, state, pgsched._covering(stops, key, tenant) from pgsched._occurrences
    where job = p_job and (state = 'pending' or state = 'running' or state = 'waiting')
        and pgsched._covering(stops, key, tenant) is not null
$$;
