-- Whether an instant of a fan-out's gap has since been run for all tenants. The gap's missed row stands
-- for the tenants with no row of their own, and after such a backfill or trigger there are none.
-- Retention keeps a request for as long as any gap that was written before it.
create or replace function pgsched._gap_was_filled(p_job text, p_key text, p_at timestamptz)
returns boolean language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from pgsched.runs
        where job = any (pgsched._all_names(p_job)) and scheduled_at = p_at and tenant_id is not null
            and schedule_key is not distinct from p_key)
    and exists (
        select from pgsched._requests
        where job = p_job and kind in ('backfill', 'trigger') and tenant_id is null and since <= p_at
            and case kind when 'trigger' then since = p_at else p_at < least(until, done_at) end
            and (key is null or key = coalesce(p_key, '')) and done_at is not null and error is null);
end $$;
