-- A stored time that is further ahead than this shows that the clock has been set back.
create or replace function pgsched._clock_tolerance() returns interval language sql immutable
return interval '10 s';
