-- How many rows another statement gives. Locks: nothing.
select count(*) as rows from ({{rows}}) counted
