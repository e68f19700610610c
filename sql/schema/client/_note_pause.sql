-- Notes, for "why", that p_count schedules or tenants were paused or resumed, and gives that count.
create or replace function pgsched._note_pause(
    p_job text, p_key text, p_tenant text, p_kind text, p_count bigint, p_at timestamptz
) returns bigint language plpgsql as $$
begin
    insert into pgsched._changes (job, key, tenant_id, kind, at)
    select p_job, p_key, p_tenant, p_kind, coalesce(p_at, clock_timestamp()) where p_count > 0;
    perform pg_notify('pgsched', 'plan');
    return p_count;
end $$;
