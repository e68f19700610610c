-- However an occurrence ends, and whichever version of the code ends it, its row is deleted.
create trigger note_end after delete on pgsched._occurrences for each row
when (old.measures_for is not null) execute function pgsched._note_end();
