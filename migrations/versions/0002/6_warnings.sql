create trigger forget_worker after delete on pgsched._workers
for each row execute function pgsched._forget_worker();

create trigger queue_new after insert on pgsched._schedules referencing new table as stored
for each statement execute function pgsched._queue_for_review();

create trigger queue_retimed after update of timing on pgsched._schedules for each row
when (new.timing is distinct from old.timing and new.timing ? 'time_zone' and new.next_due_at is not null)
execute function pgsched._queue_for_review();
