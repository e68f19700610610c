-- Gives a locked occurrence a new id, because its own is in the history already. Returns the new id.
-- Keeps true: the history is not changed, and the occurrence keeps its progress.
create or replace function pgsched._renumber(p_id bigint, p_token integer) returns bigint language plpgsql as $$
declare
    new_id bigint;
begin
    perform pgsched._mend_sequences();
    new_id := pgsched._unused_occurrence_id();
    update pgsched._occurrences set id = new_id where id = p_id and token = p_token;
    update pgsched._progress set occurrence_id = new_id
    where occurrence_id = p_id and not exists (select from pgsched._occurrences where id = p_id);
    raise warning 'pgsched: the occurrence id % was already in the history, and is now %.', p_id, new_id;
    return new_id;
end $$;
