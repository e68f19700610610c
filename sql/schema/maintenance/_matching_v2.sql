-- A job's occurrences that have not started and that a stop covers, with that stop's id. Waiters come
-- first, so that none is promoted behind a cancellation. p_tenants, if all the stops name one, is a
-- quicker test to make first.
create or replace function pgsched._matching_v2(p_job text, stops jsonb, p_tenants text[])
returns table (id bigint, stop bigint) language sql stable as $$
    select id, pgsched._covering_work(stops, key, tenant, scheduled_at, request_id, id) from (
        select id, key, tenant, scheduled_at, request_id from pgsched._occurrences where job = p_job and state = 'waiting'
        union all
        select id, key, tenant, scheduled_at, request_id from pgsched._occurrences where job = p_job and state = 'pending') unstarted
    where (p_tenants is null or tenant = any (p_tenants))
        and pgsched._covering_work(stops, key, tenant, scheduled_at, request_id, id) is not null
$$;
