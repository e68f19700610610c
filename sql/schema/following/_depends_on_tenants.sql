-- Whether a timing's instants differ with each tenant's zone or calendar.
create or replace function pgsched._depends_on_tenants(timing jsonb) returns boolean language sql immutable
return coalesce('tenant' in (timing ->> 'time_zone', timing ->> 'calendar'), false);
