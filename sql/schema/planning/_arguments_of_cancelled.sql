-- The arguments with which a cancelled run is run again. A row for what never started has none, so
-- they are those of an earlier attempt, or of the trigger that asked for it, or of its schedule.
create or replace function pgsched._arguments_of_cancelled(p_run bigint) returns jsonb
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return (
        select coalesce(
            (select coalesce(earlier.args, q.args)
             from pgsched._lane_runs(first_name, r.schedule_key, r.tenant_id, r.scheduled_at) earlier
             left join pgsched._requests q on q.id = earlier.request_id
             where coalesce(earlier.args, q.args) is not null order by earlier.id desc limit 1),
            (select args from (
                select args, tenant_id from pgsched._schedules
                where job = first_name and tenant_id = r.tenant_id and key = r.schedule_key and removed is null
                union all
                select args, tenant_id from pgsched._schedules
                where job = first_name and tenant_id is null and key = r.schedule_key and removed is null) schedules
             order by tenant_id nulls last limit 1))
        from pgsched.runs r, pgsched._first_name(r.job) first_name where r.id = p_run);
end $$;
