-- Writes what each problem now looks like, and opens those that are to open.
-- Run with the turn to watch. Locks: the rows that have changed.
with seen as (
    select pgsched._first_name(job) as job, kind, lanes, summary, detail, command, tenants, url, opens
    from jsonb_to_recordset($problems::text::jsonb) as p (
        job text, kind text, lanes bigint, summary text, detail text, command text, tenants text[], url text,
        opens boolean)
), changed as (
    update pgsched._alerts a
    set lanes = s.lanes, summary = s.summary, detail = s.detail, command = s.command, tenants = s.tenants,
        url = s.url, clear_since = null, opened_at = coalesce(a.opened_at, case when s.opens then now() end)
    from seen s
    where (a.job, a.kind) = (s.job, s.kind) and a.resolved_at is null
        and ((s.opens and a.opened_at is null) or a.clear_since is not null
            or (a.lanes, a.summary, a.detail, a.command, a.url)
                is distinct from (s.lanes, s.summary, s.detail, s.command, s.url))
)
insert into pgsched._alerts (job, kind, noticed_at, lanes, summary, detail, command, tenants, url)
select job, kind, now(), lanes, summary, detail, command, tenants, url from seen s
where not exists (select from pgsched._alerts where (job, kind) = (s.job, s.kind) and resolved_at is null)
order by job, kind
