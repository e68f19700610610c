-- The row of complete(on=) passes both triggers, and _follow_completions does their work later.
create or replace trigger follow_runs after insert on pgsched.runs referencing new table as written
for each statement when (current_setting('pgsched.completing', true) is distinct from 'on')
execute function pgsched._follow_runs();

create trigger note_endings after insert on pgsched.runs referencing new table as written
for each statement when (current_setting('pgsched.completing', true) is distinct from 'on')
execute function pgsched._note_endings();
