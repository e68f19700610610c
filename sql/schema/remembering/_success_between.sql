-- A lane's newest success in the history, strictly between two instants. All null if it has none.
-- It steps from instant to instant, so the size of a fan-out does not matter.
create or replace function pgsched._success_between(
    p_job text, p_key text, p_tenant text, p_after timestamptz, p_before timestamptz
) returns pgsched.runs language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    names text[] := pgsched._all_names(p_job);
    instant timestamptz := p_before;
    success pgsched.runs;
begin
    while instant > p_after loop
        if p_key is null then
            select max((
                select max(scheduled_at) from pgsched.runs where job = each_name and scheduled_at < instant))
            into instant from unnest(names) each_name;
        elsif p_tenant is null then
            select max((
                select scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is null and scheduled_at < instant
                order by tenant_id desc, scheduled_at desc limit 1))
            into instant from unnest(names) each_name;
        else
            select max((
                select max(scheduled_at) from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id = p_tenant and scheduled_at < instant))
            into instant from unnest(names) each_name;
        end if;
        select * into success from pgsched._lane_runs(p_job, p_key, p_tenant, instant)
        where outcome = 'succeeded' and instant > p_after order by id + 0 desc limit 1;  -- never by the index on id
        exit when found;
    end loop;
    return success;
end $$;
