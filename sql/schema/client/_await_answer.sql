-- Waits for the answer to a question, and deletes the question. Gives null if no worker has taken
-- it up within p_seconds. A worker that is answering holds its lock, and is waited for.
create or replace function pgsched._await_answer(p_id bigint, p_seconds float8) returns text
language plpgsql as $$
declare
    give_up timestamptz := clock_timestamp() + make_interval(secs => p_seconds);
    given text;
begin
    while clock_timestamp() < give_up and (select answer is null from pgsched._questions where id = p_id) loop
        perform pg_sleep(0.01);
    end loop;
    delete from pgsched._questions where id = p_id returning answer::text into given;
    return given;
end $$;
