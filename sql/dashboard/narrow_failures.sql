-- Up to $most of some failures: those of one tenant, or whose tenant or key holds a text, and none
-- that is newer than the run $upto. A null filter means all. Locks: nothing.
select * from ({{failures}}) failures
where ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and ($upto::bigint is null or run_id + 0 <= $upto::bigint)
    and ($text::text = ''
        or strpos(lower(concat(tenant_id, ' ', schedule_key) collate "default"), lower($text::text)) > 0)
limit $most::integer
