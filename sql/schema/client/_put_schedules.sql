-- Creates or updates schedules: [{key, tenant_id, timing, args, next_due_at, following_at}]. The
-- last two only spare the planner a visit. Returns how many changed.
-- Locks: those schedules, which the planner passes over until the transaction ends.
create or replace function pgsched._put_schedules(p_job text, items jsonb) returns bigint language plpgsql as $$
declare
    changed bigint;
begin
    p_job := pgsched._first_name(p_job);
    perform pgsched._check_max_schedules(p_job, items);
    insert into pgsched._schedules as s (
        job, key, tenant_id, timing, args, paused, checkpoint, next_due_at, following_at, wake_at)
    select j.name, i.key, i.tenant_id, i.timing, i.args, j.paused,
        least(clock_timestamp(), once.earliest - interval '1 microsecond'),
        case when not j.paused then i.next_due_at end, case when not j.paused then i.following_at end,
        case when not j.paused then pgsched._first_visit(i.timing, i.next_due_at, clock_timestamp()) end
    from pgsched._jobs j, jsonb_to_recordset(items) i (
        key text, tenant_id text, timing jsonb, args jsonb,
        next_due_at timestamptz, following_at timestamptz),
        pgsched._one_off_range(i.timing) once
    where j.name = p_job
    order by i.tenant_id, i.key
    on conflict (job, tenant_id, key, removed) do update
    set timing = excluded.timing, args = excluded.args,
        next_due_at = case when s.timing = excluded.timing then s.next_due_at else excluded.next_due_at end,
        following_at = case when s.timing = excluded.timing then s.following_at else excluded.following_at end
    where (s.timing, s.args) is distinct from (excluded.timing, excluded.args);
    get diagnostics changed = row_count;
    perform pg_notify('pgsched', 'plan') where changed > 0;
    return changed;
end $$;
