-- Sets whether the runs that this transaction deletes from now on are kept out of the archive.
create or replace function pgsched._discard_runs(discard boolean) returns text language sql
return set_config('pgsched.discard_runs', discard::text, true);
