create or replace function pgsched._begin_remembering() returns trigger language plpgsql as $$
begin
    new.remembers_since := clock_timestamp();
    return new;
end $$;
