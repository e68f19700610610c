-- Locks: the question.
update pgsched._questions set answer = $answer::text::jsonb where id = $id::bigint
