-- This is a trigger so that it also covers workers of schema 1, and those without archive=.
create trigger archive_runs after delete on pgsched.runs referencing old table as deleted_runs
for each statement execute function pgsched._archive_runs();
