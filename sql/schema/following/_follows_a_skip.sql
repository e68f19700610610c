-- Whether a tenant's lane was skipped-upstream because that tenant raised Skip, any number of jobs up
-- the chain. A wait that was skipped stays, and says which lane it was for.
create or replace function pgsched._follows_a_skip(p_job text, p_tenant text, p_at timestamptz) returns boolean
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    wait pgsched._waits;
begin
    select * into wait from (
        select * from pgsched._waits
        where job = p_job and scheduled_at = p_at and tenant = p_tenant and key = '' offset 0) lane
    where upstream_tenant = p_tenant and run_id is not null limit 1;
    if not found then
        return false;
    end if;
    return case (
        select (select r.outcome from pgsched.runs r where r.id = decided.run_id)
        from pgsched._recorded_outcome(wait.upstream, null, p_tenant, wait.upstream_at) decided)
        when 'skipped' then true
        when 'skipped-upstream' then pgsched._follows_a_skip(wait.upstream, p_tenant, wait.upstream_at)
        else false end;
end $$;
