create or replace function pgsched._is_pattern(job text) returns boolean language sql immutable
return job ~ '[*?]';
