-- Gives a page of parked occurrences their own run_at back, after a hold was lifted or a rate changed.
-- The claim parks again what must still wait. Gives how many steps it took.
-- Locks: the job's occurrences that it changes, which only workers' short statements can hold.
create or replace function pgsched._unpark() returns integer language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    step constant integer := 2000;
    asked record;
    parked record;
    seen integer := 0;
    last_id bigint;
begin
    select * into asked from pgsched._unparking where id > 0 order by id limit 1 for update skip locked;
    -- A claim that saw the hold may still be parking. It shares this lock until it has committed.
    if not found or not pg_try_advisory_xact_lock(hashtext('pgsched.parking'), hashtext(asked.job)) then
        return 0;
    end if;
    for parked in
        select ctid, * from pgsched._occurrences
        where parked_from is not null and job = asked.job and id > asked.after_occurrence
        order by id limit step for no key update
    loop
        seen := seen + 1;
        last_id := parked.id;
        update pgsched._occurrences
        set run_at = parked_from, parked_from = null, takes_turns = state = 'pending' and tenant <> '',
            turn = case when tenant <> '' then pgsched._next_turn(job, tenant) else 0 end
        where ctid = parked.ctid and not exists (select from pgsched._holds(job, key, tenant));
    end loop;
    if seen = step then
        update pgsched._unparking set after_occurrence = last_id where id = asked.id;
    else
        delete from pgsched._unparking where id = asked.id;
    end if;
    perform pg_notify('pgsched', 'work');
    return 1;
end $$;
