-- Records the given occurrences, which are locked and past their expires_after, as missed. That
-- frees their lanes. Gives the ids of the runs that it wrote.
create or replace function pgsched._expire(tids tid[]) returns setof bigint language plpgsql
set enable_seqscan = off set jit = off as $$
begin
    if cardinality(tids) > 0 then
        perform pgsched._note_unserved(array(select id from pgsched._occurrences where ctid = any (tids)));
        return query select id from pgsched._drop(tids, 'missed', 'It could not start within expires_after.');
    end if;
end $$;
