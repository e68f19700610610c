-- Up to $most tenants whose id holds another as a word, as shop-50-eu holds shop-50.
-- Locks: the directory, to read it.
select tenant from ({{directory}}) directory limit $most::integer
