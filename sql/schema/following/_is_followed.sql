-- Whether a job's endings must be noted. A wait outlasts a deploy that takes "after" away.
create or replace function pgsched._is_followed(p_job text) returns boolean language plpgsql stable as $$
begin
    return coalesce(
        (select true from pgsched._jobs where upstream = p_job and not forgotten limit 1),
        (select true from pgsched._waits where upstream = p_job limit 1), false);
end $$;
