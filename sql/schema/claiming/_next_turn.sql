-- The turn of an occurrence that becomes pending: 0 if its tenant has no other, and else the one after
-- that tenant's last. A new backlog joins the others where they have got to, not ahead of them.
-- Call it with sequential scans off.
create or replace function pgsched._next_turn(p_job text, p_tenant text) returns integer language plpgsql as $$
declare
    last_turn integer;
begin
    select turn into last_turn from pgsched._occurrences
    where takes_turns and job = p_job and tenant = p_tenant order by turn desc limit 1;
    if last_turn > 0 then
        return last_turn + 1;
    elsif last_turn = 0 then
        return coalesce((select turn from pgsched._occurrences
                         where state = 'pending' and job = p_job and turn > 0 order by turn limit 1), 1);
    end if;
    return 0;
end $$;
