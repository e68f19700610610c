-- The pauses of whole jobs, plain ones too. Locks: nothing.
select p.id, j.current_name as job, pgsched._current_filter(pause) as made_with,
    p.hold is true as hold, p.paused_at, p.until
from pgsched._jobs j cross join unnest(coalesce(paused_by, '{unnamed}')) pause
left join pgsched._pauses p on p.job = j.name and p.made_with = pause
where j.name = any (array(select pgsched._first_name(unnest($jobs::text[])))) and j.paused order by j.current_name, pause
