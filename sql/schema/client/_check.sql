create or replace function pgsched._check(p_job text, p_key text, p_tenant text, p_args jsonb) returns void
language plpgsql as $$
begin
    if not exists (select from pgsched._jobs where name = p_job and not forgotten) then
        raise exception 'No worker has declared the job "%". Check the name with: pgsched jobs', p_job
            using errcode = 'PS002';
    elsif octet_length(p_key) > 512 then
        raise exception 'The key is longer than 512 bytes. Use a shorter one.' using errcode = 'PS003';
    elsif octet_length(p_tenant) not between 1 and 512 then
        raise exception 'A tenant id has 1 to 512 bytes. For no tenant, pass null.' using errcode = 'PS003';
    elsif not pgsched._is_readable(concat(p_key, ' ', p_tenant, ' ', p_args)) then
        raise exception 'The key, tenant id or arguments hold bytes that are not UTF-8, so no worker could read them. Send them as UTF-8.'
            using errcode = 'PS003';
    elsif octet_length(p_args::text) > 65536 then
        raise exception 'The arguments are larger than 64 KiB. Store them in a table and pass their id.'
            using errcode = 'PS003';
    end if;
end $$;
