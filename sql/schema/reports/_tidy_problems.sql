-- Deletes the problems that were dismissed, and the one-offs and gaps that are no longer reported.
-- Run under lock_housekeeping. Locks: the rows it deletes; never waits.
-- Keeps true: the views read the same before and after.
create or replace function pgsched._tidy_problems() returns void language plpgsql set jit = off as $$
begin
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select ctid from pgsched._unrun_one_offs u
        where reported_until <= statement_timestamp()
            or (select true from pgsched._dismissed where run_id = u.run_id)
        for update skip locked));
    delete from pgsched._recent_gaps where ctid = any (array(
        select ctid from pgsched._recent_gaps g
        where reported_until <= statement_timestamp()
            or (select true from pgsched._dismissed where run_id = g.run_id)
        for update skip locked));
    if not exists (select from pgsched._dismissed) then
        return;
    end if;
    delete from pgsched._failing where ctid = any (array(
        select ctid from pgsched._failing f where (select true from pgsched._dismissed where run_id = f.run_id)
        for update skip locked));
    delete from pgsched._expired_instants where ctid = any (array(
        select ctid from pgsched._expired_instants e
        where (select true from pgsched._dismissed where run_id = e.run_id)
        for update skip locked));
    delete from pgsched._dismissed where run_id = any (array(
        select run_id from pgsched._dismissed
        except select run_id from pgsched._failing
        except select run_id from pgsched._unrun_one_offs
        except select run_id from pgsched._recent_gaps
        except select run_id from pgsched._expired_instants));
end $$;
