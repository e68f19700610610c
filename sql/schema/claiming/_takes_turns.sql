-- Whether a tenant can have other pending occurrences of the job beside one of this lane.
create or replace function pgsched._takes_turns(key text, tenant text, exclusive boolean) returns boolean
language sql immutable
return tenant <> '' and (key <> '' or not exclusive);
