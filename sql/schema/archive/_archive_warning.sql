-- What the log and job_status say of an archive that cannot take runs.
create or replace function pgsched._archive_warning(archive text, cause text) returns text
language sql stable
return format('Old runs stay in pgsched.runs, because the archive %s %s', archive, cause);
