-- Takes a worker's word on whether its directory lists an erasure's tenant. If it does, or if
-- pgsched.tenants does, the erasure ends here. p_directory is as a definition stores it.
-- p_longer_ids are the directory's ids that hold the tenant's.
-- Gives false if the erasure was busy. Locks: the erasure; never waits.
create or replace function pgsched._judge_erasure(
    p_request bigint, p_listed boolean, p_directory jsonb, p_manifest text, p_longer_ids text[]
) returns boolean language plpgsql as $$
declare
    erasure pgsched._erasures;
    lister text;
begin
    select * into erasure from pgsched._erasures where request_id = p_request for update skip locked;
    if not found then
        return false;
    end if;
    lister := case
        when p_listed then coalesce(p_directory ->> 'table', 'the application''s tenants()')
        when exists (select from pgsched.tenants where id = erasure.tenant collate "default" and enabled is not false)
        then 'pgsched.tenants' end;
    if lister is null then
        update pgsched._erasures
        set checked_directories = array_remove(checked_directories, p_directory) || p_directory,
            checked_jobs = array(
                select unnest(checked_jobs)
                union select job from pgsched._manifests where manifest = p_manifest and p_directory = 'null'),
            longer_ids = array(select unnest(longer_ids) union select unnest(p_longer_ids))
        where request_id = p_request;
    elsif erasure.step is null then
        perform pgsched._end_erasure(p_request, 'refused', format(
            'Nothing was erased, because %s still lists the tenant. Remove it there, then erase it again.', lister));
    else
        perform pgsched._end_erasure(p_request, 'stopped', format(
            'The erasure stopped part of the way, because %s lists the tenant again. '
            'To finish, remove it there and erase it again.', lister));
    end if;
    return true;
end $$;
