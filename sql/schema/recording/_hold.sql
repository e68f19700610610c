-- Locks: the occurrence, FOR KEY SHARE, which stops a takeover until the transaction ends. Under
-- REPEATABLE READ, a takeover since the snapshot changed the key, and gives 40001.
create or replace function pgsched._hold(p_id bigint, p_token integer) returns pgsched._occurrences
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    held pgsched._occurrences;
begin
    select * into held from pgsched._occurrences where id = p_id and token = p_token for key share;
    if not found then
        raise exception 'This run has ended or passed to another worker. Roll back the transaction.'
            using errcode = 'PS001';
    end if;
    return held;
end $$;
