-- Remembers the lanes of occurrences that have expired, so that they go first next time.
-- Call it with the occurrences locked or claimed, before they are ended.
create or replace function pgsched._note_unserved(p_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    insert into pgsched._unserved as u
    select job, key, tenant, least(max(times_unserved) + 1, 1000), max(scheduled_at)
    from unnest(p_ids) given (id), lateral (
        select * from pgsched._occurrences where id = given.id and request_id is null offset 0) o
    group by job, key, tenant order by job, key, tenant
    on conflict (job, key, tenant) do update
    set times = greatest(u.times, excluded.times), scheduled_at = excluded.scheduled_at;
end $$;
