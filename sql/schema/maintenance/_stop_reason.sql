-- What the history says of an occurrence that a request of this kind has ended.
create or replace function pgsched._stop_reason(kind text) returns text language sql immutable
return case kind when 'cancel' then 'Cancelled on request.' else 'Its schedule was removed.' end;
