create or replace function pgsched._save_progress(p_id bigint, p_token integer, p_value jsonb) returns void
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    perform pgsched._hold(p_id, p_token);
    delete from pgsched._progress where ctid = any (array(
        select ctid from pgsched._progress where occurrence_id = p_id for update skip locked));
    insert into pgsched._progress (occurrence_id, value) values (p_id, p_value);
end $$;
