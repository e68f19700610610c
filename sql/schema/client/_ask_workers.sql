-- Leaves a question about a job's directory for the workers, and gives its id. Gives null if no
-- live worker could answer, or if the caller may not write. Commit, then call _await_answer.
create or replace function pgsched._ask_workers(p_job text, p_question jsonb) returns bigint
language plpgsql as $$
declare
    asked bigint;
begin
    if current_setting('transaction_read_only')::boolean
        or not has_table_privilege('pgsched._questions', 'insert')
    then
        return null;
    end if;
    insert into pgsched._questions (job, question)
    select p_job, p_question where exists (
        select from pgsched._workers w join pgsched._manifests m using (manifest)
        where m.job = p_job and m.code_version > 1 and w.seen_at + w.lease > clock_timestamp())
    returning id into asked;
    perform pg_notify('pgsched', 'plan') where asked is not null;
    return asked;
end $$;
