-- A worker beats once a second. One that has been silent for this long has missed two heartbeats.
create or replace function pgsched._two_missed_beats() returns interval language sql immutable
return interval '2.5 s';
