-- The start of a text, in a form that can always be sent. Use it in place of left(), which counts
-- bytes in a SQL_ASCII database and so can cut a character in half.
create or replace function pgsched._excerpt(value text, length integer) returns text language sql stable
return case
    when pgsched._is_readable(left(value, length)) then left(value, length)
    -- A character has at most four bytes.
    when pgsched._is_readable(left(value, length - 1)) then left(value, length - 1)
    when pgsched._is_readable(left(value, length - 2)) then left(value, length - 2)
    when pgsched._is_readable(left(value, length - 3)) then left(value, length - 3)
    else left(encode(convert_to(left(value, length), getdatabaseencoding()), 'escape'), length) end;
