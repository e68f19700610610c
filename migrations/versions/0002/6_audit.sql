-- These are triggers so that they also cover what workers of schema 1 do.
create trigger audit_definition after update of definition on pgsched._jobs for each row
when (old.digest <> new.digest and (old.digest <> '' or old.forgotten))
execute function pgsched._audit_definition();

create trigger delete_logs after delete on pgsched.runs referencing old table as deleted_runs
for each statement execute function pgsched._delete_logs();
