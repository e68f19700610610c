-- Named to run after "retime", which settles the checkpoint.
create trigger then_watch_one_off before insert or update of timing, paused on pgsched._schedules
for each row when (new.paused_due_at is not null or (new.paused and new.timing ?| '{at,wall_at}'))
execute function pgsched._watch_one_off();

update pgsched._schedules set paused_due_at = (timing ->> 'at')::timestamptz
where paused and timing ? 'at' and (timing ->> 'at')::timestamptz > greatest(checkpoint, now());

create trigger guard_backfill before update of done_at on pgsched._requests for each row
when (new.kind = 'backfill' and new.done_at is not null and new.error is null
      and old.retry_at is distinct from 'infinity')
execute function pgsched._guard_backfill();

-- Only _apply_stops called it, and that now calls _matching_v2.
drop function pgsched._matching;
