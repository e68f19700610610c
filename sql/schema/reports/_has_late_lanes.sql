-- job_status calls it, so it has its owner's rights: that view's readers may have none on the tables.
create or replace function pgsched._has_late_lanes(p_job text, p_alert_after interval) returns boolean
language plpgsql stable cost 10 security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return exists (select from pgsched._late_lanes(p_job, p_alert_after));
end $$;
