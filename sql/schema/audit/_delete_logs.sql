-- Keeps true: a run's logs go with it, whoever deletes it.
create or replace function pgsched._delete_logs() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
begin
    if (select min(occurrence_id) from pgsched._run_logs) is not null then
        delete from pgsched._run_logs where ctid = any (array(
            select kept.ctid from deleted_runs r, lateral (
                select ctid from pgsched._run_logs
                where (occurrence_id, attempt) = (r.occurrence_id, r.attempt) offset 0) kept));
    end if;
    return null;
end $$;
