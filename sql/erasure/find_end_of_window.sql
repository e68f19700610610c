-- The id that ends the next $most rows of a table. No row if it has fewer left. Locks: nothing.
select {{id}} as id from {{table}} where {{id}} > $after::bigint order by {{id}} offset $most::integer - 1 limit 1
