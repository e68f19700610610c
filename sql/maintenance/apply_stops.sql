-- See the function, which says what it locks and keeps true.
select pgsched._apply_stops() as runs
