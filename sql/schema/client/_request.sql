create or replace function pgsched._request(
    p_kind text, p_job text, p_key text, p_tenant text, p_args jsonb default null,
    p_since timestamptz default null, p_until timestamptz default null, p_force boolean default false
) returns bigint language plpgsql as $$
declare
    request bigint;
begin
    perform pgsched._check(p_job, p_key, p_tenant, p_args);
    if p_kind in ('backfill', 'rerun') and (p_since < p_until) is not true then
        raise exception 'The period from % to % is empty. Its start must come before its end.',
            p_since, p_until using errcode = 'PS003';
    elsif p_since not between '1970-01-01Z' and '9000-01-01Z' or p_until > '9000-01-01Z' then
        raise exception 'Instants must lie between the years 1970 and 9000.' using errcode = 'PS003';
    elsif p_kind = 'trigger' and p_since > clock_timestamp() + interval '1 minute' then
        raise exception 'A trigger runs now, and its scheduled_at is in the future. To run it then, store a schedule with at=.'
            using errcode = 'PS003';
    end if;
    insert into pgsched._requests (kind, job, key, tenant_id, args, since, until, force)
    values (p_kind, p_job, p_key, p_tenant, p_args, p_since, p_until, coalesce(p_force, false))
    returning id into request;
    if p_kind in ('backfill', 'rerun') and pgsched._ran_under_later_name(p_job, p_since, p_until) then
        update pgsched._requests set needs_version = 2 where id = request;
    end if;
    perform pg_notify('pgsched', case when p_kind in ('cancel', 'unschedule') then 'stop' else 'plan' end);
    return request;
end $$;
