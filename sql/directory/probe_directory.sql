-- Fails if the directory's table, columns or condition are wrong. Reads no row.
select from ({{directory}}) directory limit 0
