-- A page of the stored schedules. Locks: nothing.
select * from ({{schedules}}) s order by job, tenant_id, key offset $skip::integer
limit $most::integer - $skip::integer
