-- The run_at of a held occurrence. It is not 'infinity', which some drivers cannot read.
create or replace function pgsched._parked_for_good() returns timestamptz language sql immutable
return timestamptz '9000-01-01 00:00Z';
