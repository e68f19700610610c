-- How many schedules are checked against the zone rules in one transaction.
create or replace function pgsched._review_page() returns integer language sql immutable
return 1000;
