-- Locks: the occurrence, FOR KEY SHARE. Keeps true: only the holder of the token can save.
select pgsched._save_progress($id::bigint, $token::integer, $value::text::jsonb)::text as done
