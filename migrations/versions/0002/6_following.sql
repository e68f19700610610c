create trigger note_endings after insert on pgsched.runs referencing new table as written
for each statement execute function pgsched._note_endings();

create trigger pass_timings_on after insert or update of definition, forgotten on pgsched._jobs
for each statement execute function pgsched._follow_definitions();
