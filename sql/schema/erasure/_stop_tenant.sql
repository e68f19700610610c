-- Takes a tenant out of the work that is planned, and asks to cancel its occurrences. Call it until
-- it says that nothing is left. Locks: the rows it changes.
-- Keeps true: no page is left empty, since nothing would ever plan such a page.
create or replace function pgsched._stop_tenant(p_tenant text, out erased bigint, out anything_left boolean)
language plpgsql as $$
declare
    step constant integer := 2000;
    page record;
    deleted bigint;
begin
    erased := 0;
    for page in
        select id, request_id, listed and array_remove(tenants, p_tenant) = '{}' as is_emptied
        from pgsched._pages where p_tenant = any (tenants) limit step for update skip locked
    loop
        if page.is_emptied then
            delete from pgsched._pages where id = page.id;
            perform pgsched._advance_request(page.request_id, 0);
        else
            update pgsched._pages set tenants = array_remove(tenants, p_tenant) where id = page.id;
        end if;
        erased := erased + 1;
    end loop;

    with requests as (
        delete from pgsched._requests where ctid = any (array(
            select ctid from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and tenant_id = p_tenant
            limit step for update skip locked))
        returning 1
    ), waits as (
        delete from pgsched._waits where ctid = any (array(
            select ctid from pgsched._waits where p_tenant in (tenant, upstream_tenant)
            limit step for update skip locked))
        returning 1
    )
    select (select count(*) from requests) + (select count(*) from waits) into deleted;
    erased := erased + deleted;

    insert into pgsched._requests (kind, job, tenant_id)
    select 'cancel', job, p_tenant from (
        select job from pgsched._occurrences where tenant = p_tenant and not cancelled
        except select job from pgsched._requests
        where done_at is null and kind = 'cancel' and tenant_id = p_tenant and key is null) busy;
    perform pg_notify('pgsched', 'stop') where found;

    -- In one snapshot, because work moves from each of these tables to the next.
    anything_left := exists (
            select from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and tenant_id = p_tenant)
        or exists (select from pgsched._pages where p_tenant = any (tenants))
        or exists (select from pgsched._waits where p_tenant in (tenant, upstream_tenant))
        or exists (select from pgsched._occurrences where tenant = p_tenant);
end $$;
