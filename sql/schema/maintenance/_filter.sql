-- Many cancel or unschedule requests of a job are matched in one pass over its occurrences. They
-- are gathered in a JSON object, from each one's filter to its id, which no stale estimate can slow.
create or replace function pgsched._filter(key text, tenant text) returns text language sql immutable
return case when key is null and tenant is null then '*' when tenant is null then 'k' || key
            when key is null then 't' || tenant else length(key)::text || ':' || key || tenant end;
