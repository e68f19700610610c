-- Keeps true: a later name of one job never becomes a job of its own, which would run every instant
-- and period a second time. Only code of schema 1 would try that, as newer code looks the name up.
-- Locks: the definitions, against a rename that has yet to commit.
create or replace function pgsched._guard_name() returns trigger language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(hashtext('pgsched.definitions'), 0);
    if pgsched._first_name(new.name) <> new.name then
        raise exception 'The job "%" was first named "%", and this pgsched is too old to know that they are one job. Upgrade it, or declare the job as "%".',
            new.name, pgsched._first_name(new.name), pgsched._first_name(new.name) using errcode = 'PS003';
    end if;
    return new;
end $$;
