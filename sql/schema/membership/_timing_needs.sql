-- The schema version whose code can plan a timing.
create or replace function pgsched._timing_needs(timing jsonb) returns integer language sql immutable
return pgsched._options_need(timing, '{cron,every,offset,at,time_zone,starts_at,ends_at,exclude,dst_gap}');
