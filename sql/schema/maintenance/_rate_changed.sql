-- Keeps true: what was parked under a job's old rate is judged again under its new definition.
create or replace function pgsched._rate_changed() returns trigger language plpgsql as $$
begin
    insert into pgsched._unparking (job) select name from pgsched._jobs where rate_name = old.rate_name
    union select old.name;
    return null;
end $$;
