-- Keeps true: a follower's timing changes with its upstream's, whichever worker put that in force.
create or replace function pgsched._follow_definitions() returns trigger language plpgsql as $$
begin
    perform pgsched._pass_timings_on();
    return null;
end $$;
