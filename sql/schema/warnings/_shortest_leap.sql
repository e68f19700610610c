-- Workers read the clock every few seconds. Two readings further apart than this are a leap.
create or replace function pgsched._shortest_leap() returns interval language sql immutable
return interval '1 minute';
