-- Notes what was done, in the transaction that did it.
update pgsched._confirmations set answer = $answer::text, request_id = $request::bigint, ids = '{}'
where id = $id::uuid
