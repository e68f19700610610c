create trigger pass_timings_on after insert or update of definition, forgotten on pgsched._jobs
for each statement execute function pgsched._follow_definitions();
