create trigger begin_remembering before insert or update of definition on pgsched._jobs for each row
when (new.remembers_since is null and new.definition #> '{policy,remember}' = 'true')
execute function pgsched._begin_remembering();
