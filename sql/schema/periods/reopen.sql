-- Lets a period that is done run again, under a new idempotency key. Gives how many lanes it reopened.
create or replace function pgsched.reopen(
    job text, period text, key text default null, tenant_id text default null, everyone boolean default false,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    reopened bigint;
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, key, tenant_id, null);
    period := pgsched._read_period(job, period);
    if (tenant_id is not null) = coalesce(everyone, false) then
        raise exception 'reopen needs either a tenant_id or everyone => true.' using errcode = 'PS003';
    end if;
    reopened := pgsched._reopen(job, period, key, tenant_id);
    perform pgsched._audit('reopen', job, key, tenant_id, "by", reason,
        jsonb_build_object('period', period, 'count', reopened));
    return reopened;
end $$;

comment on function pgsched.reopen is 'Lets a once_per period run again. Gives how many lanes it reopened.';
