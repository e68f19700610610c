create trigger take_turn before insert on pgsched._occurrences for each row
when (new.state = 'pending' and pgsched._takes_turns(new.key, new.tenant, new.exclusive))
execute function pgsched._take_turn();

create trigger count_failures before insert or update of scheduled_at on pgsched._failing
for each row execute function pgsched._count_failures();

create trigger unpark after update of definition on pgsched._jobs for each row
when (old.rate_name is not null) execute function pgsched._rate_changed();

-- Only pause and resume called it.
drop function pgsched._set_paused;
