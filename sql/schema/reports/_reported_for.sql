-- For how long an instant that did not run is reported.
create or replace function pgsched._reported_for() returns interval language sql immutable as $$
    select interval '1 day'
$$;
