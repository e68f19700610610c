-- Asks the workers to erase a tenant. Neither the request nor the audit's row names it.
create or replace function pgsched.erase_tenant(tenant_id text, "by" text default null, reason text default null)
returns bigint language plpgsql as $$
declare
    request bigint;
begin
    if (octet_length(tenant_id) between 1 and 512 and pgsched._is_readable(tenant_id)) is not true then
        raise exception 'erase_tenant needs a tenant id: 1 to 512 bytes of UTF-8.' using errcode = 'PS003';
    end if;
    insert into pgsched._requests (kind, job) values ('erase', '') returning id into request;
    insert into pgsched._erasures (request_id, tenant) values (request, tenant_id);
    perform pgsched._audit('erase', null, null, null, "by", reason, '{}', request);
    return request;
end $$;
