-- Marks the leaps after a reading as jumps of the clock. Locks: those rows.
update pgsched._clock_leaps set witnessed = true where to_time > $after::timestamptz and not witnessed
