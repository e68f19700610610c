-- See the function, which says what it locks and keeps true.
select ending_id, (run).* from pgsched._settle($endings::text::jsonb)
