-- Months have no fixed length: they stay text, for the planner to refuse.
create or replace function pgsched._seconds(length interval) returns jsonb language sql
return case when date_trunc('month', length) = interval '0'
            then to_jsonb(extract(epoch from length)) else to_jsonb(length::text) end;
