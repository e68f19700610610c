-- Puts instants in order, from old to new. One that lies in the future ran while the database's
-- clock was wrong. It counts as older than all others, so that it cannot hide today's outcome.
create or replace function pgsched._instant_order(instant timestamptz) returns numeric language sql stable
return extract(epoch from instant)
    - case when instant > statement_timestamp() + pgsched._clock_tolerance() then 1e12 else 0 end;
