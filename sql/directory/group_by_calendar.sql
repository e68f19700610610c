-- One row of a directory for each pair of a zone and a calendar, so that only those are checked.
select min(id collate "C"), zone, calendar from ({{source}}) source (id, zone, calendar) group by zone, calendar
