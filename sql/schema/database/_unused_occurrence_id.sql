-- An id for an occurrence whose own id was already in use. After the sequence has been mended, a
-- session may still hold some of the old ids in its cache.
create or replace function pgsched._unused_occurrence_id() returns bigint language plpgsql as $$
declare
    drawn bigint;
begin
    loop
        drawn := nextval('pgsched._occurrence_ids');
        exit when not exists (select from pgsched.runs where occurrence_id = drawn)
            and not exists (select from pgsched._occurrences where id = drawn);
    end loop;
    return drawn;
end $$;
