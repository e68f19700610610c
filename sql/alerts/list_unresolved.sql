-- The alerts that are open, and the problems that may yet open one. Locks: nothing.
select id, pgsched._current_name(job) as job, kind, lanes, abs_age as age,
    greatest(now() - clear_since, clear_since - now()) as gone_for,
    (select count(*) from pgsched._alerts
     where job = a.job and kind = a.kind and resolved_at > now() - $flaps_count_for::interval) as flaps
-- Neither length is negative, even after the clock has been set back.
from pgsched._alerts a, greatest(now() - noticed_at, noticed_at - now()) abs_age
where resolved_at is null
