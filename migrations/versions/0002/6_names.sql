create trigger guard_name before insert on pgsched._jobs for each row execute function pgsched._guard_name();
